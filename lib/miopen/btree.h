/* miopen/btree.h: builds one of SQLite's b-trees from rows that arrive in order, holding one page for each level.
 * The format is in https://www.sqlite.org/fileformat2.html. Fails with errno set, and the tree is then of no use. */
#pragma once
#include "miopen/pagefile.h"
#include "util/bytes.h"

/* A page that is not the last of its level has at least four children, so no file is deeper. */
enum {
	BTREE_MAX_DEPTH = 20,
	BTREE_MAX_COLUMNS = 8
};

enum btree_kind {
	BTREE_TABLE,
	BTREE_INDEX,  /* the caller gives the row's id as the last column */
	BTREE_SCHEMA, /* the table on page 1. Its rows must fit there, or adding fails with E2BIG */
};

struct btree_value {
	enum {
		BTREE_NULL,
		BTREE_INTEGER,
		BTREE_TEXT,
		BTREE_BLOB
	} type;
	struct bytes bytes;
	uint64_t integer;
};

struct btree_level {
	uint8_t *page;
	uint32_t cells;
	uint32_t top;	    /* cells grow downwards; the last one starts here */
	uint32_t last_size; /* of that cell */
};

/* Set `file` and `kind`; the rest starts as zeroes. */
struct btree {
	struct pagefile *file;
	enum btree_kind kind;
	uint64_t rows;
	unsigned depth;
	struct btree_level levels[BTREE_MAX_DEPTH]; /* from the leaf upwards */
};

/* In a table, the row's id is then `tree->rows`. */
int btree_add(struct btree *tree, const struct btree_value *values, size_t count);

/* Appends the pages that are still open, and writes the root as the reserved page of that number. */
int btree_finish(struct btree *tree, uint32_t root);

/* Ends a BTREE_SCHEMA. Gives page 1, whole but for the file's header, or NULL. */
uint8_t *btree_finish_schema(struct btree *tree);
