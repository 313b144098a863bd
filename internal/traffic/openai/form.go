package openai

import (
	"bytes"
	"io"
	"mime/multipart"
	"regexp"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

var errOddForm = refusal.Invalid("body: servers would differ on the fields of this multipart form; " +
	`begin it with its boundary, end its lines with CRLF, and give each part one plain name="NAME"`)

// encodedName matches the extended spellings of a part's name, which only some servers decode.
var encodedName = regexp.MustCompile(`(?i)[;\s]name\*`)

// readForm finds the parts of a multipart form that name a model.
func readForm(body []byte, boundary string) bodyFields {
	fields := bodyFields{isForm: true}
	delimiter := []byte("--" + boundary)
	form := multipart.NewReader(bytes.NewReader(body), boundary)
	for end, parts := 0, 0; ; parts++ {
		part, err := form.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A form that is cut short gives a wrapped io.EOF, which is an error.
			// A server that ignores the Content-Type could take a preamble for JSON. One that is laxer about line ends, or
			// about what follows the last part, could take any further delimiter for a part.
			if !bytes.HasPrefix(bytes.TrimLeft(body, "\r\n"), delimiter) || bytes.Count(body, delimiter) != parts+1 {
				fields.doubt = errOddForm
			}
			return fields
		}
		var value []byte
		var rest int64
		if err == nil {
			value, err = io.ReadAll(io.LimitReader(part, function.MaxModelNameBytes+1))
		}
		if err == nil {
			rest, err = io.Copy(io.Discard, part)
		}
		if err != nil {
			return bodyFields{isForm: true, err: refusal.Invalid(
				"body: it is not the multipart form that its Content-Type announces (%.200v); let the client write both", err)}
		}
		start := contentStart(body, end, delimiter)
		end = min(start+len(value)+int(rest), len(body))

		name, disposition := part.FormName(), part.Header["Content-Disposition"]
		isModel, isFile := strings.EqualFold(name, modelField), part.FileName() != ""
		if name == "" || len(disposition) > 1 || encodedName.MatchString(disposition[0]) || isModel && isFile {
			fields.doubt = errOddForm
		}
		if !isModel || isFile {
			continue
		}
		if len(fields.models) == maxRepeats {
			return bodyFields{isForm: true, err: errRepeated}
		}
		if !bytes.HasPrefix(body[start:], value) {
			return bodyFields{isForm: true, err: errOddForm}
		}
		fields.models = append(fields.models, mention{
			value: string(value), exact: name == modelField, invalid: len(value) > function.MaxModelNameBytes, start: start, end: end,
		})
	}
}

// contentStart returns where the content of the first part after an offset begins, which the standard library does not tell.
func contentStart(body []byte, offset int, delimiter []byte) int {
	inHeader := false
	for line := range bytes.Lines(body[offset:]) {
		offset += len(line)
		if inHeader && (string(line) == "\r\n" || string(line) == "\n") {
			break
		}
		inHeader = inHeader || bytes.Equal(bytes.TrimRight(line, " \t\r\n"), bytes.TrimRight(delimiter, " \t"))
	}
	return offset
}
