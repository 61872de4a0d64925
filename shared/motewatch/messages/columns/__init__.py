"""Input as columns: decoding it from payloads, checking its values, and encoding it again."""
