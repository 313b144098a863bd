package prefix

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const (
	chatPath        = "/v1/chat/completions"
	completionsPath = "/v1/completions"
	responsesPath   = "/v1/responses"
	messagesPath    = "/v1/messages"
)

// prose returns text of this size, with a newline or a quote about every 60 bytes.
func prose(seed uint64, size int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var text []byte
	for len(text) < size {
		for range 2 + random.IntN(7) {
			text = append(text, byte('a'+random.IntN(26)))
		}
		text = append(text, ("\n\n\n\"" + strings.Repeat(" ", 36))[random.IntN(40)])
	}
	return string(text[:size])
}

// chatBody returns a conversation in which the user and the assistant take turns.
func chatBody(texts ...string) []byte {
	var messages []map[string]string
	for i, text := range texts {
		messages = append(messages, map[string]string{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	body, _ := json.Marshal(map[string]any{"model": "m", "messages": messages, "stream": true})
	return body
}

// evenChatBody returns a conversation with this much text, in messages of equal size.
func evenChatBody(seed uint64, size, messages int) []byte {
	var texts []string
	for text := range slices.Chunk([]byte(prose(seed, size)), size/messages) {
		texts = append(texts, string(text))
	}
	return chatBody(texts...)
}

func mustRead(t *testing.T, path, body string) Prompt {
	t.Helper()
	prompt := Read(path, []byte(body))
	if prompt == nil {
		t.Fatalf("%.200s was not read as a prompt", body)
	}
	return prompt
}

// sharedSize returns the size of the longest prefix that both prompts have.
func sharedSize(a, b Prompt) int {
	count := 0
	for count < min(len(a), len(b)) && a[count] == b[count] {
		count++
	}
	return a[:count].Size()
}

func TestBodiesThatTheModelSeesAlikeGiveOnePromptAndOthersDoNot(t *testing.T) {
	const (
		hi   = `{"role":"user","content":"hi"}`
		mark = `"cache_control":{"type":"ephemeral"}`
	)
	// The bodies in one row are the same prompt, and each row differs from all other rows of its path.
	for path, rows := range map[string][][]string{
		chatPath: {
			{
				`{"model":"m","messages":[` + hi + `]}`,
				" {\n\t\"messages\" : [ { \"content\" : \"hi\" , \"role\" : \"user\" } ] , \"model\" : \"m\" }\r\n",
				`{"model":"\u006d","m\u0065ssages":[{"role":"\u0075ser","content":"h\u0069"}]}`,
				`{"model":"m","messages":[{"role":"user","content":[{"text":"hi","type":"text",` + mark + `}]}]}`,
				`{"model":"m","temperature":0.5,"stream":true,"stop":["a"],"tools":[],"messages":[` + hi + `]}`,
				`{"model":"m","tools":null,"cache_salt":null,"messages":[{"role":"user","content":"hi","name":null,"tool_calls":[]}]}`,
				`{"model":"m","messages":[{"role":"user","content":"first"}],"messages":[` + hi + `]}`,
			},
			{`{"model":"n","messages":[` + hi + `]}`},
			{`{"model":"m","cache_salt":"a","messages":[` + hi + `]}`},
			{`{"model":"m","cache_salt":"b","messages":[` + hi + `]}`},
			{`{"model":"m","messages":[{"role":"system","content":"hi"}]}`},
			{`{"model":"m","messages":[{"role":"user","name":"ann","content":"hi"}]}`},
			{`{"model":"m","messages":[{"role":"user","content":"h"},{"role":"user","content":"i"}]}`},
			{`{"messages":[{"role":"user","content":"é😀/"}]}`, `{"messages":[{"role":"user","content":"\u00e9\ud83d\ude00\/"}]}`},
			{
				`{"tools":[{"type":"function","function":{"name":"f","parameters":{"a":1,"b":[true,null]}}}],"messages":[` + hi + `]}`,
				`{"messages":[` + hi + `],"tools":[{"function":{"parameters":{"b":[ true, null ],"a": 1},"name":"f"},"type":"function"}]}`,
			},
			{`{"tools":[{"type":"function","function":{"name":"f","parameters":{"a":1,"b":[null,true]}}}],"messages":[` + hi + `]}`},
			{`{"tools":[{"type":"function","function":{"name":"f","parameters":{"b":1,"a":[true,null]}}}],"messages":[` + hi + `]}`},
			{
				`{"messages":[{"role":"assistant","content":null,"tool_calls":[{"function":{"name":"f","arguments":"{}"}}]}]}`,
				`{"messages":[{"tool_calls":[{"function":{"arguments":"{}","name":"f"}}],"content":"","role":"assistant"}]}`,
			},
			{`{"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"g","arguments":"{}"}}]}]}`},
			{`{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:AAAA"}}]}]}`},
			{`{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:AAAB"}}]}]}`},
		},
		completionsPath: {
			{`{"prompt":"ab"}`, `{"prompt":["ab"],"max_tokens":5}`},
			{`{"prompt":["a","b"]}`},
			{`{"prompt":[1,300]}`, `{"prompt":[[ 1, 300 ]]}`},
			{`{"prompt":[[1],[300]]}`},
			{`{"prompt":[300,1]}`},
		},
		responsesPath: {
			{
				`{"input":"hi","instructions":"be"}`,
				`{"instructions":"be","input":[{"type":"message","id":"m1","role":"user","content":[{"type":"input_text","text":"hi"}]}]}`,
				`{"input":[{"role":"system","content":"be"},` + hi + `]}`,
			},
			{`{"input":"hi"}`},
			{`{"input":"hi","previous_response_id":"r1"}`},
			{`{"input":[{"type":"function_call","call_id":"c","name":"f","arguments":"{}"}]}`},
			{`{"input":[{"type":"function_call_output","call_id":"c","output":"7"}]}`},
			{`{"input":[{"type":"function_call_output","call_id":"c","output":"8"}]}`},
		},
		messagesPath: {
			{
				`{"system":"be","tools":[{"name":"f","input_schema":{}}],"messages":[` + hi + `]}`,
				`{"messages":[` + hi + `],"system":[{"type":"text","text":"be",` + mark + `}],"tools":[{"name":"f",` + mark + `,"input_schema":{}}]}`,
				`{"system":[{"text":"x-anthropic-billing-header: cch=1"},{"text":"be"}],"tools":[{"name":"f","input_schema":{}}],"messages":[` + hi + `]}`,
			},
			{`{"system":"do","tools":[{"name":"f","input_schema":{}}],"messages":[` + hi + `]}`},
			{`{"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"f","input":{"a":1}}]}]}`},
			{`{"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"f","input":{"a":"1"}}]}]}`},
			{
				`{"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":"7"}]}]}`,
				`{"messages":[{"role":"user","content":[{"content":[{"type":"text","text":"7"}],"tool_use_id":"t","type":"tool_result",` + mark + `}]}]}`,
			},
			{`{"messages":[{"role":"user","content":"7"}]}`},
		},
	} {
		bodyByHash := map[uint64]string{}
		for _, row := range rows {
			want := mustRead(t, path, row[0])
			for _, body := range row[1:] {
				if got := mustRead(t, path, body); !slices.Equal(got, want) {
					t.Errorf("%s differs from %s", body, row[0])
				}
			}
			hash := want[len(want)-1].Hash
			if other, seen := bodyByHash[hash]; seen {
				t.Errorf("%s has the hash of %s", row[0], other)
			}
			bodyByHash[hash] = row[0]
		}
	}
}

func TestBodyThatIsNoPromptGivesNil(t *testing.T) {
	for _, c := range []struct{ path, body string }{
		{"/v1/embeddings", `{"input":"hi"}`},
		{chatPath, ``},
		{chatPath, `null`},
		{chatPath, `{"prompt":"hi"}`},
		{chatPath, `{"messages":[]}`},
		{chatPath, `{"messages":"hi"}`},
		{chatPath, `{"messages":["hi"]}`},
		{chatPath, `{"messages":[{"role":"user","content":"cut`},
		{chatPath, `{"messages":[{"role":"user","content":"hi"}]} {}`},
		{chatPath, `{"messages":[{"content":` + strings.Repeat("[", 1<<20)},
		{chatPath, `{"tools":[` + strings.Repeat(`{"a":`, 1<<20)},
		{chatPath, `{"other":` + strings.Repeat("[", 1<<20)},
		{chatPath, `{"messages":[{}` + strings.Repeat(`,{}`, 1<<20) + `]}`},
		{completionsPath, `{"prompt":""}`},
		{completionsPath, `{"prompt":7}`},
		{completionsPath, `{"prompt":[-1]}`},
		{completionsPath, `{"prompt":[[[1]]]}`},
		{messagesPath, `{"system":"be"}`},
	} {
		if prompt := Read(c.path, []byte(c.body)); prompt != nil {
			t.Errorf("%s with %.80s gave %v", c.path, c.body, prompt)
		}
	}
}

func TestSizeIsThatOfWhatTheModelSees(t *testing.T) {
	image := `{"type":"image","source":{"data":"` + strings.Repeat("A", 1<<20) + `"}}`
	for _, c := range []struct {
		path, body  string
		least, most int
	}{
		{completionsPath, `{"prompt":"\u00e9\n"}`, 3, 3},
		{completionsPath, `{"prompt":[1,20000,3]}`, 12, 12},
		{completionsPath, `{"prompt":["abc","de"]}`, 5, 5 + roleSize},
		{chatPath, string(chatBody(prose(1, 5000), prose(2, 70))), 5070, 5070 + 2*roleSize},
		{messagesPath, `{"messages":[{"role":"user","content":[` + image + `]}]}`, mediaSize, mediaSize + 100},
	} {
		if size := mustRead(t, c.path, c.body).Size(); size < c.least || size > c.most {
			t.Errorf("%.80s has the size %d, and not %d to %d", c.body, size, c.least, c.most)
		}
	}
}

func TestToolsAndSystemComeFirstWhereverTheyStandInTheBody(t *testing.T) {
	read := func(question, system string) Prompt {
		return mustRead(t, messagesPath, fmt.Sprintf(
			`{"messages":[{"role":"user","content":%q}],"system":%q,"tools":[{"name":"f","description":%q}]}`,
			question, system, prose(1, 3000)))
	}
	first := read("why", prose(2, 2000))
	if shared := sharedSize(first, read("how", prose(2, 2000))); shared < 5000 || shared == first.Size() {
		t.Errorf("with another question, %d of %d bytes are shared", shared, first.Size())
	}
	if shared := sharedSize(first, read("why", prose(3, 2000))); shared < 3000 || shared > 3100 {
		t.Errorf("with another system message, %d bytes are shared, and not the tool's 3000", shared)
	}
}

func TestConversationsPreviousPromptMatchesExactly(t *testing.T) {
	var texts []string
	var previous Prompt
	for turn := range uint64(20) {
		texts = append(texts, prose(turn, 200+37*int(turn)))
		prompt := Read(chatPath, chatBody(texts...))
		if shared := sharedSize(previous, prompt); shared != previous.Size() {
			t.Errorf("turn %d shares %d of the %d bytes before it", turn, shared, previous.Size())
		}
		previous = prompt
		texts = append(texts, prose(100+turn, 2000+91*int(turn)))
	}
}

func TestChangeInLongTextLosesLessThanAStepBeforeIt(t *testing.T) {
	text := prose(1, 100<<10)
	whole := Read(chatPath, chatBody(text))
	for at, step := range map[int]int{0: 128, 1000: 128, 16_000: 500, 90_000: 1024} {
		shared := sharedSize(whole, Read(chatPath, chatBody(text[:at]+"#"+text[at+1:])))
		if lost := roleSize + at - shared; lost < 0 || lost >= step {
			t.Errorf("with a change at byte %d, %d bytes are shared", at, shared)
		}
	}
}

// Providers compare their hashes, so a hash must not depend on the process, and should not change with a release.
func TestHashIsTheSameInEveryProcess(t *testing.T) {
	got := mustRead(t, chatPath, `{"model":"m","tools":[{"name":"f"}],"messages":[{"role":"user","content":"hi"}]}`)
	if want := (Prompt{{Hash: 4694417984177191591, End: 43}}); !slices.Equal(got, want) {
		t.Errorf("got %v, and not %v", got, want)
	}
}

func TestBlocksAndMemoryAreBounded(t *testing.T) {
	repeated := func(start, element string, count int, end string) []byte {
		return []byte(start + strings.Repeat(element+",", count-1) + element + end)
	}
	for name, c := range map[string]struct {
		path      string
		body      []byte
		maxBlocks int
	}{
		"100 KB in one message":   {chatPath, evenChatBody(1, 100<<10, 1), 199},
		"100 KB in 40 messages":   {chatPath, evenChatBody(1, 100<<10, 40), 199},
		"100 KB in 2000 messages": {chatPath, evenChatBody(1, 70_000, 2000), 199},
		"30 MB of text":           {completionsPath, repeated(`{"prompt":"`, `ab\n`, 6e6, `"}`), 600},
		"a million messages":      {chatPath, repeated(`{"messages":[`, `{"role":"user","content":"a"}`, 1e6, `]}`), 600},
		"a million images":        {chatPath, repeated(`{"messages":[`, `{"role":"user","file":"a"}`, 1e6, `]}`), 600},
		"a million token IDs":     {completionsPath, repeated(`{"prompt":[`, `1`, 1e6, `]}`), 600},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		prompt := Read(c.path, c.body)
		runtime.ReadMemStats(&after)
		if len(prompt) == 0 || len(prompt) > c.maxBlocks {
			t.Errorf("%s gave %d blocks", name, len(prompt))
		}
		if taken := int(after.TotalAlloc - before.TotalAlloc); taken > len(c.body)+64<<10 {
			t.Errorf("%s took %d bytes for a body of %d", name, taken, len(c.body))
		}
	}
}

func TestLongerConversationKeepsTheBlocksOfTheEarlierOne(t *testing.T) {
	texts := rapid.Custom(func(t *rapid.T) string {
		return prose(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(0, 9000).Draw(t, "size")) + rapid.String().Draw(t, "end")
	})
	rapid.Check(t, func(t *rapid.T) {
		messages := rapid.SliceOfN(texts, 2, 120).Draw(t, "messages")
		earlier := Read(chatPath, chatBody(messages[:rapid.IntRange(1, len(messages)-1).Draw(t, "earlier")]...))
		longer := Read(chatPath, chatBody(messages...))
		if kept := earlier[:len(earlier)-1]; sharedSize(kept, longer) != kept.Size() || longer.Size() <= earlier.Size() {
			t.Fatalf("%v does not continue %v", longer, earlier)
		}
	})
}

func TestAnyBytesGiveNilOrBlocksThatGrow(t *testing.T) {
	bodies := map[string]string{
		chatPath:        `{"model":"m","tools":[{"a":[1,{"b":null}]}],"messages":[{"role":"user","content":[{"text":"a\u00e9"}]}]}`,
		completionsPath: `{"prompt":[[1,2],"a\n",3],"cache_salt":"s"}`,
		responsesPath:   `{"instructions":"a","previous_response_id":"r","input":[{"type":"x","output":"b"}]}`,
		messagesPath:    `{"system":[{"text":"a"}],"messages":[{"content":[{"source":{"data":"A"}},{"content":"b"}]}]}`,
	}
	scraps := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.SliceOfN(rapid.SampledFrom([]byte(`{}[]",:\u0 `)), 0, 3))
	rapid.Check(t, func(t *rapid.T) {
		for _, path := range []string{chatPath, completionsPath, responsesPath, messagesPath} {
			for range 20 {
				body := []byte(bodies[path])
				start := rapid.IntRange(0, len(body)).Draw(t, "start")
				end := rapid.IntRange(start, len(body)).Draw(t, "end")
				body = slices.Replace(body, start, end, scraps.Draw(t, "scrap")...)
				lastEnd := 0
				for _, block := range Read(path, body) {
					if block.End <= lastEnd || !json.Valid(body) {
						t.Fatalf("%q gave %v", body, Read(path, body))
					}
					lastEnd = block.End
				}
			}
		}
	})
}

func BenchmarkRead100KB(b *testing.B) {
	for _, messages := range []int{1, 40} {
		b.Run(fmt.Sprint(messages, " messages"), func(b *testing.B) {
			// With a single body, the processor would learn where its escapes are.
			var bodies [16][]byte
			for i := range bodies {
				bodies[i] = evenChatBody(uint64(i), 100<<10, messages)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if Read(chatPath, bodies[i%len(bodies)]) == nil {
					b.Fatal("the body was not read")
				}
			}
		})
	}
}
