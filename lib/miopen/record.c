#include "miopen/record.h"

#include "miopen/finddb.h"
#include "miopen/kinds.h"
#include "util/text.h"

int record_check(enum file_kind kind, const struct record *record, struct error *err)
{
	return kind_of(kind)->check(record, err);
}

struct record_summary record_summarize(enum file_kind kind, const struct record *record)
{
	return kind_of(kind)->summarize(record);
}

bool record_changed(enum file_kind kind, const struct record *record, struct record_summary before)
{
	return kind_of(kind)->changed(record, before);
}

double record_best_time(struct bytes value)
{
	return finddb_best_time(value);
}

void record_describe(enum file_kind kind, struct bytes key, char *text, size_t size)
{
	if (!size)
		return;
	text[0] = '\0';
	kind_of(kind)->describe(key, text, size);
	text_make_printable(text);
}
