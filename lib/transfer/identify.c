#include "transfer/identify.h"

#include <sched.h>

#include "util/fs.h"
#include "util/text.h"

void identify_open(struct identify_request *request, pid_t pid, const struct mapping *mapping)
{
	*request = (struct identify_request){
		.mapping = *mapping,
		.root_fd = proc_open(pid, "root", O_PATH),
		.namespace_fd = proc_open(pid, "ns/user", O_RDONLY),
		.pid = pid,
	};
}

void identify_close(struct identify_request *request)
{
	close_fd(&request->root_fd);
	close_fd(&request->namespace_fd);
}

static int open_library(const struct identify_request *request)
{
	const char *inside = request->mapping.path + 1;
	const int fd = fs_open_regular(request->root_fd, inside, O_RDONLY);

	/* A FUSE mount in a container answers only to processes of the container's user namespace. */
	if (fd < 0 && errno == EACCES && setns(request->namespace_fd, CLONE_NEWUSER) == 0)
		return fs_open_regular(request->root_fd, inside, O_RDONLY);
	return fd;
}

static bool is_mapped_file(int fd, const struct mapping *mapping)
{
	struct stat status;

	/* The device is no help: an overlay shows another to stat() than to /proc. */
	return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == mapping->inode;
}

static int id_in_memory(const struct identify_request *request, struct build *build, struct error *err)
{
	cleanup_close int fd = proc_open(request->pid, "mem", O_RDONLY);

	return fd < 0 ? -1 : library_id_in_memory(fd, request->mapping.address, build->id, err);
}

int identify_mapping(const void *argument, void *result, struct error *err)
{
	const struct identify_request *request = argument;
	const struct mapping *mapping = &request->mapping;
	struct build *build = result;

	text_copy(build->path, sizeof build->path, mapping->path);
	if (mapping->deleted && id_in_memory(request, build, err) < 0)
		return error_set(err, ENOENT, "%s was deleted or replaced while the program ran", mapping->path);
	if (mapping->deleted)
		return 0;

	cleanup_close int fd = open_library(request);
	const int code = errno;
	if (is_mapped_file(fd, mapping))
		return library_id_of_file(fd, mapping->path, build->id, err);

	/* After a chroot, /proc spells the path as it is outside. */
	cleanup_close int outside_fd = fd < 0 ? fs_open_regular(AT_FDCWD, mapping->path, O_RDONLY) : -1;
	if (is_mapped_file(outside_fd, mapping))
		return library_id_of_file(outside_fd, mapping->path, build->id, err);
	if (id_in_memory(request, build, err) == 0)
		return 0;
	if (fd < 0)
		return error_errno(err, code, "cannot open the program's %s", mapping->path);
	/* A network file system learns only from our open that another node has replaced the file. */
	struct mapping now;
	if (proc_find_library(request->pid, &now) > 0 && now.deleted)
		return error_set(err, ENOENT, "%s was deleted or replaced while the program ran", mapping->path);
	/* Some overlays number their files anew, so a different inode proves nothing. */
	return library_id_of_file(fd, mapping->path, build->id, err);
}

int identify_path(const void *path, void *build, struct error *err)
{
	return library_identify(path, false, build, err);
}
