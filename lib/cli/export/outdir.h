/* cli/export/outdir.h: puts files into the directory that `export` was given. Each is whole before it has its name. */
#pragma once
#include "util/fs.h"

struct outfile {
	struct dir dir;
	char name[NAME_MAX + 1];
	char temporary[64]; /* empty once there is nothing to remove */
	int fd;
};

#define OUTFILE_CLOSED ((struct outfile){ .dir.fd = -1, .fd = -1 })
#define cleanup_outfile cleanup(outdir_discard)

/* Fails with EEXIST if `file`, a path below `top`, is there. */
int outdir_check_free(const char *top, const char *file, struct error *err);

/* Makes the missing directories, and an empty file with the mode that the umask allows. */
int outdir_create(struct outfile *out, const char *top, const char *file, struct error *err);

/* Syncs and names it, in place of any older file and that one's journals. */
int outdir_commit(struct outfile *out, struct error *err);
void outdir_discard(struct outfile *out);
