from wocbots_cli.main import run

run()
