"""What a spec claims of its inputs, held against real steps."""
