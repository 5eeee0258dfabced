"""Device records. Each family of task records is one decoder in `families.DECODERS`."""
