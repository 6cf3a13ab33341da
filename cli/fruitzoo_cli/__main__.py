from fruitzoo_cli.main import main

raise SystemExit(main())
