"""What `conation init` writes. The folders in each plugin's `examples` are found here too."""

from conation_cli.extensions import plugin_packages

__path__ += [str(folder / "examples") for _, folder in plugin_packages() if (folder / "examples").is_dir()]
