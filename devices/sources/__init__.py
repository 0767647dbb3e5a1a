"""Pure decoders, from what each source of devices says to one slot shape."""
