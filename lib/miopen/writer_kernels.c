/* Writes a kernel database with MIOpen's own table. */
#include "miopen/dbfile.h"
#include "miopen/kerneldb.h"
#include "miopen/writer_format.h"

struct kernel_writer {
	struct writer base;
	bool has_started; /* `scratch_fd` is set */
	int scratch_fd;
	struct kerneldb *db;
};

static int start(struct kernel_writer *writer, struct error *err)
{
	cleanup(dbfile_scratch_unlink) struct dbfile_scratch scratch = dbfile_scratch_in(writer->base.scratch);

	writer->has_started = true;
	writer->scratch_fd = dbfile_scratch_create(&scratch, "");
	if (writer->scratch_fd < 0)
		return error_at(err, errno, "cannot create a file in", scratch.dir, NULL);
	writer->db = kerneldb_create(scratch.path, &(struct kerneldb_options){ .layout = KERNELDB_PLAIN }, err);
	return writer->db ? 0 : -1;
}

static int add(struct writer *base, const struct record *record, struct error *err)
{
	struct kernel_writer *writer = (struct kernel_writer *)base;

	return !writer->has_started && start(writer, err) < 0 ? -1 : kerneldb_add(writer->db, record, err);
}

static int finish(struct writer *base, struct error *err)
{
	struct kernel_writer *writer = (struct kernel_writer *)base;

	if ((!writer->has_started && start(writer, err) < 0) || kerneldb_finish(&writer->db, err) < 0)
		return -1;
	return fs_copy(base->fd, writer->scratch_fd) < 0 ? writer_fail(err) : 0;
}

static void release(struct writer *base)
{
	struct kernel_writer *writer = (struct kernel_writer *)base;

	kerneldb_close(&writer->db);
	if (writer->has_started)
		close_fd(&writer->scratch_fd);
}

const struct writer_format writer_kernels = {
	.state_size = sizeof(struct kernel_writer),
	.add = add,
	.finish = finish,
	.release = release,
};
