#include "miopen/reader.h"

#include "miopen/kinds.h"
#include "miopen/reading.h"

static int read_file(struct reading *reading, const struct kind *kind)
{
	struct stat status;

	if (fstat(reading->source->fd, &status) < 0)
		return reading_fail(reading, errno);
	if (!S_ISREG(status.st_mode))
		return reading_stop(reading, "it is not a regular file");
	reading->size = (uint64_t)status.st_size;
	if (reading->size > (kind_traits(reading->source->kind)->is_sqlite ? READER_MAX_DATABASE : READER_MAX_TEXT))
		return reading_stop(reading, "it is too large");
	/* Beside an empty file, SQLite too ignores both kinds of journal. */
	return reading->size ? kind->read(reading) : 0;
}

int reader_visit(const struct reader_source *source, const struct reader_visitor *visitor, int64_t *last_row,
		 struct error *err)
{
	struct reading reading = { .source = source, .visitor = visitor, .err = err, .last_row = source->known };
	const struct kind *kind = kind_traits(source->kind);

	if (!kind->read)
		return error_set(err, EINVAL, "cannot read %s: it is of no known kind", source->path);
	const int result = read_file(&reading, kind);

	reading_end(&reading);
	if (last_row)
		*last_row = reading.last_row;
	return result;
}
