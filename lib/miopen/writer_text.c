/* Writes a find or perf file. The perf records of one problem arrive together, and share a line. */
#include "miopen/finddb.h"
#include "miopen/writer_format.h"

enum {
	BATCH_SIZE = 256 << 10
};

struct text_writer {
	struct writer base;
	struct buffer line; /* the last one, without its end */
	size_t key_size, items;
	struct buffer batch;
	uint64_t written;
};

static int flush(struct text_writer *writer)
{
	if (fs_write_at(writer->base.fd, writer->batch.data, writer->batch.size, writer->written) < 0)
		return -1;
	writer->written += writer->batch.size;
	writer->batch.size = 0;
	return 0;
}

static int end_line(struct text_writer *writer)
{
	if (!writer->line.size)
		return 0;
	if (buffer_join(&writer->batch, buffer_bytes(&writer->line), bytes_of("\n")) < 0)
		return -1;
	writer->line.size = writer->items = 0;
	return writer->batch.size >= BATCH_SIZE ? flush(writer) : 0;
}

static int start_line(struct text_writer *writer, struct bytes key)
{
	writer->key_size = key.size;
	return end_line(writer) < 0 ? -1 : buffer_append(&writer->line, key.data, key.size);
}

static int extend_line(struct text_writer *writer, char separator, struct bytes text)
{
	return buffer_join(&writer->line, { (const uint8_t *)&separator, 1 }, text);
}

static int add_find(struct writer *base, const struct record *record, struct error *err)
{
	struct text_writer *writer = (struct text_writer *)base;
	const char *fault = finddb_fault(record->key, record->value);

	if (fault)
		return writer_refuse(err, fault);
	return start_line(writer, record->key) < 0 || extend_line(writer, '=', record->value) < 0 ? writer_fail(err)
												  : 0;
}

static int add_perf(struct writer *base, const struct record *record, struct error *err)
{
	struct text_writer *writer = (struct text_writer *)base;
	const char *fault = textdb_perf_fault(record->key, record->value);
	struct bytes problem, solver = record->key;

	if (fault)
		return writer_refuse(err, fault);
	textdb_cut(&solver, '\0', &problem);
	if (!bytes_equal(problem, (struct bytes){ writer->line.data, writer->key_size })) {
		if (start_line(writer, problem) < 0)
			return writer_fail(err);
	} else if (writer->items == TEXTDB_MAX_ITEMS ||
		   writer->line.size + 1 + solver.size + 1 + record->value.size > RECORD_MAX_LINE) {
		return writer_refuse(err, "its line is full");
	}
	if (extend_line(writer, writer->items++ ? ';' : '=', solver) < 0 || extend_line(writer, ':', record->value) < 0)
		return writer_fail(err);
	return 0;
}

static int finish(struct writer *base, struct error *err)
{
	struct text_writer *writer = (struct text_writer *)base;

	return end_line(writer) < 0 || flush(writer) < 0 ? writer_fail(err) : 0;
}

static void release(struct writer *base)
{
	struct text_writer *writer = (struct text_writer *)base;

	buffer_free(&writer->line);
	buffer_free(&writer->batch);
}

const struct writer_format writer_find_text = {
	.state_size = sizeof(struct text_writer),
	.add = add_find,
	.finish = finish,
	.release = release,
};

const struct writer_format writer_perf_text = {
	.state_size = sizeof(struct text_writer),
	.add = add_perf,
	.finish = finish,
	.release = release,
};
