/* cli/doctor/slurm.h: what Slurm's files on this machine say about the plugin. No daemon is asked. */
#pragma once
#include "util/fs.h"

struct plugin_line {
	bool found, required;
	char file[PATH_MAX]; /* that has the line; else the plugstack.conf that lacks it */
	char path[PATH_MAX]; /* of the plugin */
	struct names arguments;
};

/* False if there is no slurm.conf. `line` starts as all zeroes. */
bool slurm_find_plugin(struct plugin_line *line);
void slurm_free_line(struct plugin_line *line);

/* Such as "24.11". A plugin fits all updates within one release. */
struct slurm_release {
	char text[16];
};

bool slurm_installed_release(struct slurm_release *release);

/* The release whose headers a plugin was built with. The plugin is read, not loaded. */
int slurm_plugin_release(const char *path, struct slurm_release *release, struct error *err);
