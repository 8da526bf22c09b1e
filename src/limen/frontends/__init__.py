"""The command line, the report, the displays and the exports."""
