"""What the vision-language backbones share. Each family has its own file beside this folder."""
