"""Users' files in, tidy and validated tables out. `docs/inputs.md` lists what each reader accepts."""
