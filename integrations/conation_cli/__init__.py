"""The `conation` command. These are for the commands of plugins."""

from conation_cli.commands._options import AgentFile, AsJson, DatabaseUrl, Tenant, agent_config

__all__ = ["AgentFile", "AsJson", "DatabaseUrl", "Tenant", "agent_config"]
