/* miopen/reader.h: reads the records of a cache file that may be damaged, hostile or in use. */
#pragma once
#include "miopen/reader_source.h"

/* Damage is no failure: all that is sound is visited. Sets `*last_row`, unless NULL, to the greatest kernel id that
 * was seen, or `known`. A file past the limit on sizes, or with a schema that is not MIOpen's, is all damage. A
 * database that stays locked fails with EAGAIN. */
int reader_visit(const struct reader_source *source, const struct reader_visitor *visitor, int64_t *last_row,
		 struct error *err);
