/* miopen/textdb.h: the syntax of a line of a find or perf file: KEY=ID:VALUES;ID:VALUES. It has no escapes. */
#pragma once
#include "util/bytes.h"

/* Real lines have up to a dozen. */
enum {
	TEXTDB_MAX_ITEMS = 256
};

struct text_item {
	struct bytes id, values;
};

struct text_items {
	struct text_item items[TEXTDB_MAX_ITEMS];
	size_t count;
	size_t malformed; /* those with no id or no ':', and those that did not fit */
};

/* Gives what precedes the first `separator` and leaves what follows it in `*rest`. With no separator it gives all,
 * leaves nothing, and returns false. */
bool textdb_cut(struct bytes *rest, char separator, struct bytes *part);

/* Whether `text` holds no control character, and none of `separators`. */
bool textdb_is_plain(struct bytes text, const char *separators);

/* Splits what follows a line's "=". Of items with one id, the first is kept, as in MIOpen. */
void textdb_split(struct bytes value, struct text_items *items);

/* Each gives what is wrong with a record of FILE_PERF_TEXT or a line's key, or NULL. */
const char *textdb_key_fault(struct bytes key);
const char *textdb_perf_fault(struct bytes key, struct bytes value);
