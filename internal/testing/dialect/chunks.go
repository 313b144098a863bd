package dialect

import "fmt"

func (c *call) usage(output int64) string {
	return fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
		c.Input, output, c.Cached)
}

func (c *call) timings(output int64) string {
	return fmt.Sprintf(`,"timings":{"cache_n":%d,"prompt_n":%d,"prompt_ms":1.5,"predicted_n":%d}`, c.Cached, c.Input-c.Cached, output)
}

func only(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// chunk returns an event with one choice. inChoice and after are further members, of the choice and of the event.
func (c *call) chunk(token, finishes bool, inChoice, after string) string {
	output := `"text":` + only(token, word) + only(!token, `""`)
	if c.chat {
		output = `"delta":{` + only(token, `"content":`+word) + `}`
	}
	reason := only(finishes, `"length"`) + only(!finishes, "null")
	return `{"id":"1","choices":[{"index":0,` + output + `,"finish_reason":` + reason + inChoice + `}]` + after + `}`
}

// chunks returns the events of a stream of completions.
func (c *call) chunks() (events []string) {
	const fingerprint, noChoices = `,"system_fingerprint":"v1"`, `{"id":"1","choices":[]`
	token := func(inChoice string, last bool, after string) {
		events = append(events, c.chunk(true, last, inChoice, after))
	}
	closing := func(inChoice, after string) { events = append(events, c.chunk(false, true, inChoice, after)) }
	usageEvent := noChoices + c.usage(c.Output)

	switch c.server {
	case Llama:
		for i := range c.Output {
			token("", false, fingerprint+only(c.Timings != nil && *c.Timings, c.timings(i+1)))
		}
		if !c.chat {
			closing("", fingerprint+c.usage(c.Output)+c.timings(c.Output))
			return events
		}
		closing("", fingerprint+only(!c.final, c.timings(c.Output)))
		usageEvent += fingerprint + c.timings(c.Output)
	case VLLM:
		for i := range c.Output {
			last := i == c.Output-1
			token(`,"stop_reason":null`, last, only(c.final && c.running, c.usage(i+1))+only(last && !c.final, fingerprint))
		}
		usageEvent += fingerprint
	case SGLang:
		null := only(!c.chat, `,"usage":null`)
		for i := range c.Output {
			token(`,"matched_stop":null`, false, only(c.running, c.usage(i+1))+only(!c.running, null))
		}
		closing(`,"matched_stop":null`, null)
	default:
		null := only(c.final, `,"usage":null`)
		for range c.Output {
			token("", false, null)
		}
		closing("", null)
	}
	if c.final {
		events = append(events, usageEvent+"}")
	}
	return events
}
