"""An arithmetic tutor as a LangGraph graph. Run it with `python -m conation_cli.examples.tutor`."""
