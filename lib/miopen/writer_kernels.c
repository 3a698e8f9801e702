/* Writes a kernel database with MIOpen's own table. */
#include "miopen/dbfile.h"
#include "miopen/kerneldb.h"
#include "miopen/writer_format.h"

struct kernel_writer {
	struct writer base;
	struct kerneldb *db;
};

static int start(struct kernel_writer *writer, struct error *err)
{
	cleanup(dbfile_scratch_unlink) struct dbfile_scratch scratch = dbfile_scratch_in(writer->base.scratch);

	if (writer_create_database(&writer->base, &scratch, err) < 0)
		return -1;
	writer->db = kerneldb_create(scratch.path, &(struct kerneldb_options){ .layout = KERNELDB_PLAIN }, err);
	return writer->db ? 0 : -1;
}

static int add(struct writer *base, const struct record *record, struct error *err)
{
	struct kernel_writer *writer = (struct kernel_writer *)base;

	return !writer->db && start(writer, err) < 0 ? -1 : kerneldb_add(writer->db, record, err);
}

static int finish(struct writer *base, struct error *err)
{
	struct kernel_writer *writer = (struct kernel_writer *)base;

	if ((!writer->db && start(writer, err) < 0) || kerneldb_finish(&writer->db, err) < 0)
		return -1;
	return writer_copy_database(base, err);
}

static void release(struct writer *base)
{
	kerneldb_close(&((struct kernel_writer *)base)->db);
}

const struct writer_format writer_kernels = {
	.state_size = sizeof(struct kernel_writer),
	.add = add,
	.finish = finish,
	.release = release,
};
