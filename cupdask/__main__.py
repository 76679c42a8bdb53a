from cupdask.cli.main import main

raise SystemExit(main())
