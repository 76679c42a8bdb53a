from cupdask.cli.main import command

raise SystemExit(command())
