/* Damage, done from inside the library, as a cache that another program wrote is never published anyway. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

static sqlite3 *run(const char *sql)
{
	sqlite3 *db = kerndb_open();

	if (!db || !kerndb_run(db, sql))
		exit(2);
	return db;
}

static void change_row(const char *change, int shape)
{
	char args[KERNEL_ARGS_MAX];

	kernel_args(shape, args);
	sqlite3 *db = run(format("UPDATE kern_db SET %s WHERE kernel_args = '%s'", change, args));
	if (sqlite3_changes(db) != 1)
		errx(2, "shape %d has no kernel to damage", shape);
	sqlite3_close(db);
}

static void halve(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || truncate(path, status.st_size / 2) < 0)
		err(2, "%s", path);
}

static void spoil_header(const char *path)
{
	FILE *file = fopen(path, "r+e");

	if (!file || fputs("This is no database.", file) < 0 || fclose(file))
		err(2, "%s", path);
}

static void tear_line(int shape)
{
	struct textdb db = textdb_named("ufdb.txt");

	if (!textdb_append(&db, format("%s=GemmFwdRest:2.44,73728,miopenConvo", find_key(shape))))
		exit(2);
}

/* The small page cache forces the spoilt rows into the file, where only the journal can undo them. */
static void die_in_transaction(void)
{
	run("PRAGMA journal_mode=DELETE; PRAGMA cache_size=1; BEGIN;"
	    "UPDATE kern_db SET kernel_blob = zeroblob(200000)");
	raise(SIGKILL);
}

static void make_endless_view(void)
{
	sqlite3_close(run("DROP TABLE kern_db; CREATE VIEW kern_db AS "
			  "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) "
			  "SELECT id, 'k.o' AS kernel_name, ' -D' || id AS kernel_args, x'00' AS kernel_blob, "
			  "'93b885adfe0da089cdf634904fd59f71' AS kernel_hash, 0 AS uncompressed_size FROM n"));
}

void standin_damage(const char *kind, int shape)
{
	if (!strcmp(kind, "hash"))
		change_row("kernel_hash = '0123456789abcdef0123456789abcdef'", shape);
	else if (!strcmp(kind, "length"))
		change_row("uncompressed_size = uncompressed_size - 1", shape);
	else if (!strcmp(kind, "blob"))
		change_row("kernel_blob = substr(kernel_blob, 1, 2000)", shape);
	else if (!strcmp(kind, "torn"))
		tear_line(shape + 1);
	else if (!strcmp(kind, "truncate"))
		halve(path_of_kernels());
	else if (!strcmp(kind, "garbage"))
		spoil_header(path_of_kernels());
	else if (!strcmp(kind, "journal"))
		die_in_transaction();
	else if (!strcmp(kind, "view"))
		make_endless_view();
	else
		errx(2, "unknown damage %s; use hash, length, blob, torn, truncate, garbage, journal or view", kind);
}
