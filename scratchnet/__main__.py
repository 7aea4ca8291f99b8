from scratchnet.cli.main import main

raise SystemExit(main())
