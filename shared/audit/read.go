package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/sublet/sublet/shared/text"
)

// mostWrappers is a CloudEvent around a Pub/Sub message.
const mostWrappers = 2

// Read takes one entry, an array of them or JSON Lines, with or without comments.
// Each entry may be inside a push envelope or a CloudEvent. An error names the line at fault.
func Read(data []byte) ([]Entry, error) {
	data = text.StandardJSON(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("line 1: the input is empty; expected log entries as JSON")
	}
	var entries []Entry
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		var value json.RawMessage
		before := int(decoder.InputOffset())
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF):
			return entries, nil
		case err != nil:
			return nil, atOffset(data, before+faultOffset(data[before:]), fmt.Errorf("not JSON: %w", err))
		}
		start := int(decoder.InputOffset()) - len(value)
		for offset, element := range elements(value) {
			entry, err := unwrap(element, mostWrappers)
			if err != nil {
				return nil, atOffset(data, start+offset, err)
			}
			entries = append(entries, entry)
		}
	}
}

// elements yields the members of a valid array, or any other value itself, with their offsets.
func elements(value json.RawMessage) iter.Seq2[int, json.RawMessage] {
	return func(yield func(int, json.RawMessage) bool) {
		if value[0] != '[' {
			yield(0, value)
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(value))
		_, _ = decoder.Token() // the opening bracket
		for decoder.More() {
			var element json.RawMessage
			if decoder.Decode(&element) != nil || !yield(int(decoder.InputOffset())-len(element), element) {
				return
			}
		}
	}
}

// faultOffset finds the first bad byte of a value that does not decode. A
// Decoder's own offsets leave out the space between values.
func faultOffset(rest []byte) int {
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(rest, new(json.RawMessage))); ok {
		return max(int(fault.Offset)-1, 0)
	}
	return 0
}

func atOffset(data []byte, offset int, err error) error {
	return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:offset], []byte("\n")), err)
}

func unwrap(value []byte, wrappers int) (Entry, error) {
	var outer struct {
		logEntry
		Message struct {
			Data []byte `json:"data"`
		} `json:"message"`
		Data       json.RawMessage `json:"data"`
		DataBase64 []byte          `json:"data_base64"`
	}
	err := json.Unmarshal(value, &outer)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return Entry{}, fmt.Errorf("expected a log entry, found a JSON %s", mismatch.Value)
		}
		return Entry{}, fmt.Errorf("not a log entry: %s cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("the envelope does not hold a log entry as base64 JSON: %w", err)
	}
	if outer.LogName != "" || outer.InsertID != "" || outer.ProtoPayload != nil {
		return outer.interpret()
	}
	for _, inner := range [][]byte{outer.Message.Data, outer.Data, outer.DataBase64} {
		if len(inner) > 0 && wrappers > 0 {
			return unwrap(inner, wrappers-1)
		}
	}
	return Entry{}, errors.New("not a log entry: it has no logName, insertId or protoPayload")
}
