package text

import (
	"bytes"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/jsonc"
)

// beforeHash is a line up to a # that is outside strings and other comments.
var beforeHash = regexp.MustCompile(`^((?:[^"#/*]|"(?:[^"\\]|\\.)*"|/\*(?:[^*]|\*+[^*/])*\*+/)*)#`)

// StandardJSON blanks the comments and trailing commas that people type into
// JSON. Everything else stays on its line.
func StandardJSON(typed []byte) []byte {
	slashed := make([]byte, 0, len(typed))
	for line := range bytes.Lines(typed) {
		if bytes.ContainsRune(line, '#') { // jsonc knows only // and /* */
			line = beforeHash.ReplaceAll(line, []byte("$1 //"))
		}
		slashed = append(slashed, line...)
	}
	return jsonc.ToJSON(slashed)
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// DecodeJSON is for what programs write in bulk. It is about twice as fast as
// encoding/json, and matches names with their case.
func DecodeJSON(data []byte, value any) error { return json.Unmarshal(data, value, lenient) }
