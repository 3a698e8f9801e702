#include "miopen/topology.h"

#include "miopen/files.h"
#include "util/fs.h"
#include "util/text.h"

#include <stdlib.h>

#define VERSION_KEY "\ngfx_target_version "

static void list_architectures(const char *topology_dir, struct names *architectures)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	cleanup(names_free) struct names nodes = { 0 };
	cleanup(buffer_free) struct buffer text = { 0 };
	char path[PATH_MAX], name[32];
	struct error err;

	if (dir_open(&dir, topology_dir, &err) < 0 || dir_list(&dir, &nodes, &err) < 0)
		return;
	array_for_each(node, &nodes) {
		text_format(path, sizeof path, "%s/properties", *node);
		const char *line =
			fs_read_file(dir.fd, path, 64 << 10, &text) < 0 ? NULL : strstr((char *)text.data, VERSION_KEY);
		/* 90010 is gfx90a, and a processor has 0. */
		const unsigned long version = line ? strtoul(line + strlen(VERSION_KEY), NULL, 10) : 0;

		text_format(name, sizeof name, "gfx%lu%lx%lx", version / 10000, version / 100 % 100, version % 100);
		if (version)
			names_add_once(architectures, name);
	}
}

static bool is_for_any(const char *file, const struct names *architectures)
{
	char gpu[FILE_GPU_SIZE];

	files_gpu(file, gpu);
	array_for_each(architecture, architectures)
		if (text_starts_with(gpu, *architecture))
			return true;
	return false;
}

static bool can_serve(const char *file, const void *architectures)
{
	char gpu[FILE_GPU_SIZE];

	return !files_gpu(file, gpu) || is_for_any(file, architectures);
}

void topology_narrow(const char *topology_dir, struct names *files)
{
	cleanup(names_free) struct names architectures = { 0 };
	bool any = false;

	list_architectures(topology_dir, &architectures);
	array_for_each(file, files)
		any |= is_for_any(*file, &architectures);
	if (any)
		names_keep(files, can_serve, &architectures);
}
