"""The command line, the page of `limen label`, the report, the displays and the exports."""
