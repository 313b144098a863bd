//go:build models

package models_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func whisperRefusesBadCalls(t *testing.T, p *harness.Local) {
	speech, err := os.ReadFile(speak(t, "Hello."))
	harness.Must(t, err)
	const wavHeader = 44
	for _, test := range []struct {
		recording []byte
		fields    map[string]string
		want      string
	}{
		{[]byte("no audio"), nil, "file: it cannot be read as audio; send WAV, FLAC, Ogg or MP3"},
		{speech[:wavHeader], nil, "file: it holds no sound"},
		{speech, map[string]string{"language": "xx"}, "language: this model does not know it"},
		{speech, map[string]string{"response_format": "srt"}, "response_format: Input should be 'json' or 'text'"},
		{speech, map[string]string{"stream": "true"}, "stream: Input should be 'false'"},
	} {
		_, err := upload(t.Context(), p.URL, test.recording, test.fields)
		if err := harness.Contains(fmt.Sprint(err), "400 Bad Request", test.want); err != nil {
			t.Error(err)
		}
	}
}

// whisperHearsALongRecording uses one of more than the 30 seconds that the model reads at once, and names no language.
func whisperHearsALongRecording(t *testing.T, p *harness.Local) {
	const text = `Good morning, how are you today? We are going to walk to the market in the morning.
		My brother wants to buy some bread and a bottle of milk. After that we will visit our grandmother.
		She lives in a small house near the river. In the afternoon the children play in the garden.
		When it gets dark, we all go home and have dinner together. Tomorrow is another day.
		Thank you very much for your help. We hope to see you again next week. Please open the window.`
	speech, err := os.ReadFile(speak(t, text))
	harness.Must(t, err)
	const bytesPerSecond = 2 * 22050
	if seconds := len(speech) / bytesPerSecond; seconds <= 30 {
		t.Fatalf("the recording lasts only %d seconds", seconds)
	}
	got, err := upload(t.Context(), p.URL, speech, nil)
	harness.Must(t, err)
	harness.Must(t, harness.Contains(got.Text, "how are you today", "open the window"))
}
