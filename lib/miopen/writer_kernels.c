/* Writes a kernel database straight in SQLite's file format. Keys arrive in the order of the index, so the table and
 * the index are both built in one pass, at close to the cost of copying the file. */
#include "miopen/btree.h"
#include "miopen/dbfile.h"
#include "miopen/kernel.h"
#include "miopen/writer_format.h"

/* A large page holds several kernels and their keys whole. An empty database has three pages, so it gets small ones. */
enum {
	PAGE_SIZE_FILLED = 32768,
	PAGE_SIZE_COMPACT = 8192,
	PAGE_SIZE_EMPTY = 4096
};

/* The roots come first, so that rows can still be reached in a copy that has lost its end. */
enum {
	SCHEMA_PAGE = 1,
	TABLE_ROOT,
	INDEX_ROOT,
	FIRST_PAGES = INDEX_ROOT
};

#define TABLE_SQL \
	"CREATE TABLE `kern_db` (`id` INTEGER PRIMARY KEY ASC,`kernel_name` TEXT NOT NULL," \
	"`kernel_args` TEXT NOT NULL,`kernel_blob` BLOB NOT NULL,`kernel_hash` TEXT NOT NULL," \
	"`uncompressed_size` INT NOT NULL)"
#define INDEX_SQL "CREATE UNIQUE INDEX `idx_kern_db` ON kern_db(kernel_name, kernel_args)"
#define GUARD_NAME "miopen_cache_guard"
#define GUARD_SQL_HEAD "CREATE TRIGGER " GUARD_NAME " BEFORE INSERT ON kern_db BEGIN SELECT RAISE(ABORT, '"
#define GUARD_SQL_TAIL "'); END"

enum {
	GUARD_SQL_SIZE = sizeof GUARD_SQL_HEAD + 2 * WRITER_MAX_GUARD + sizeof GUARD_SQL_TAIL
};

struct kernel_writer {
	struct writer base;
	struct pagefile file;
	struct btree table, index;
};

static void start(struct kernel_writer *writer, uint32_t page_size)
{
	pagefile_init(&writer->file, writer->base.fd, page_size, FIRST_PAGES);
	writer->table = (struct btree){ .file = &writer->file, .kind = BTREE_TABLE };
	writer->index = (struct btree){ .file = &writer->file, .kind = BTREE_INDEX };
}

static int add(struct writer *base, const struct record *record, struct error *err)
{
	struct kernel_writer *writer = (struct kernel_writer *)base;
	struct kernel kernel;
	const char *fault = kernel_from_record(record, &kernel);

	if (fault)
		return writer_refuse(err, fault);
	if (!base->count)
		start(writer, base->options.compact ? PAGE_SIZE_COMPACT : PAGE_SIZE_FILLED);
	const struct btree_value row[] = {
		{ .type = BTREE_NULL }, /* `id` is kept as the row's own */
		{ BTREE_TEXT, .bytes = kernel.name },
		{ BTREE_TEXT, .bytes = kernel.arguments },
		{ BTREE_BLOB, .bytes = kernel.blob },
		{ BTREE_TEXT, .bytes = kernel.hash },
		{ BTREE_INTEGER, .integer = kernel.uncompressed_size },
	};
	const struct btree_value key[] = { row[1], row[2], { BTREE_INTEGER, .integer = base->count + 1 } };
	if (btree_add(&writer->table, row, COUNT_OF(row)) < 0 || btree_add(&writer->index, key, COUNT_OF(key)) < 0)
		return writer_fail(err);
	return 0;
}

static uint64_t size(const struct writer *base)
{
	const struct kernel_writer *writer = (const struct kernel_writer *)base;

	if (!base->count)
		return FIRST_PAGES * PAGE_SIZE_EMPTY;
	/* The roots have their places, which leaves room to step over the page that SQLite locks. */
	return ((uint64_t)writer->file.count + writer->table.depth + writer->index.depth - 1) * writer->file.page_size;
}

static int add_to_schema(struct btree *schema, const char *type, const char *name, uint32_t root, const char *sql)
{
	const struct btree_value row[] = {
		{ BTREE_TEXT, .bytes = bytes_of(type) },      { BTREE_TEXT, .bytes = bytes_of(name) },
		{ BTREE_TEXT, .bytes = bytes_of("kern_db") }, { BTREE_INTEGER, .integer = root },
		{ BTREE_TEXT, .bytes = bytes_of(sql) },
	};

	return btree_add(schema, row, COUNT_OF(row));
}

static int add_guard(struct btree *schema, const char *message)
{
	char sql[GUARD_SQL_SIZE], *at = stpcpy(sql, GUARD_SQL_HEAD);

	for (; *message; message++) {
		if (*message == '\'')
			*at++ = '\'';
		*at++ = *message;
	}
	strcpy(at, GUARD_SQL_TAIL);
	return add_to_schema(schema, "trigger", GUARD_NAME, 0, sql);
}

static int finish(struct writer *base, struct error *err)
{
	struct kernel_writer *writer = (struct kernel_writer *)base;
	const struct writer_options *options = &base->options;
	struct pagefile *file = &writer->file;
	struct btree schema = { .file = file, .kind = BTREE_SCHEMA };
	uint8_t *first_page;

	if (!base->count)
		start(writer, PAGE_SIZE_EMPTY);
	if (btree_finish(&writer->table, TABLE_ROOT) < 0 || btree_finish(&writer->index, INDEX_ROOT) < 0 ||
	    add_to_schema(&schema, "table", "kern_db", TABLE_ROOT, TABLE_SQL) < 0 ||
	    add_to_schema(&schema, "index", "idx_kern_db", INDEX_ROOT, INDEX_SQL) < 0 ||
	    (options->guard && add_guard(&schema, options->guard) < 0) || pagefile_flush(file) < 0 ||
	    !(first_page = btree_finish_schema(&schema)))
		return writer_fail(err);
	dbfile_make_header(first_page, file->page_size, file->count, options->mark, !options->read_only);
	return pagefile_write(file, SCHEMA_PAGE, first_page) < 0 ? writer_fail(err) : 0;
}

static void release(struct writer *base)
{
	pagefile_free(&((struct kernel_writer *)base)->file);
}

const struct writer_format writer_kernels = { sizeof(struct kernel_writer), add, size, finish, release };
