"""The trainable twins of the runtime's records, which know how to freeze, and their losses."""
