#include "lines.h"

#include "base.h"

#include <sys/mman.h>

/* It lies on the stack. */
enum {
	LONGEST_MERGED = 16 << 10
};

struct text {
	const char *data;
	size_t size;
};

static struct text map(int fd)
{
	struct stat status;
	const long mapped =
		stat_at(fd, "", &status) ? syscall(SYS_mmap, NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0) : -1;

	return (struct text){ (const char *)mapped, mapped == -1 ? 0 : (size_t)status.st_size };
}

static void unmap(const struct text *text)
{
	if (text->size)
		syscall(SYS_munmap, text->data, text->size);
}

/* The start of a text, with its first `end` if it has one. */
static struct text through(struct text text, char end)
{
	size_t size = 0;

	while (size < text.size && text.data[size++] != end)
		;
	return (struct text){ text.data, size };
}

static struct text take_line(struct text *rest)
{
	const struct text line = through(*rest, '\n');

	*rest = (struct text){ rest->data + line.size, rest->size - line.size };
	return line;
}

/* The first line that starts so, or an empty text. */
static struct text find(struct text text, struct text start)
{
	while (text.size) {
		const struct text line = take_line(&text);
		size_t same = 0;

		while (same < start.size && same < line.size && line.data[same] == start.data[same])
			same++;
		if (same == start.size)
			return line;
	}
	return (struct text){ NULL, 0 };
}

/* MIOpen reads a key's first line and skips empty ones. Other processes may be adding too, so no byte moves. */
static void blank_key(int fd, struct text file, struct text key)
{
	static const char ends[512] = { [0 ... 511] = '\n' };

	for (struct text rest = file; rest.size;) {
		const struct text old = find(take_line(&rest), key);

		for (size_t at = 0; at < old.size; at += sizeof ends)
			syscall(SYS_pwrite64, fd, ends, old.size - at < sizeof ends ? old.size - at : sizeof ends,
				old.data - file.data + at);
	}
}

/* Takes the next SOLVER:VALUES of a perf record, and the separator after it. */
static struct text take_item(struct text *rest)
{
	const struct text item = through(*rest, ';');

	*rest = (struct text){ rest->data + item.size, rest->size - item.size };
	return (struct text){ item.data,
			      item.size - (item.data[item.size - 1] == ';' || item.data[item.size - 1] == '\n') };
}

static struct text values_of(struct text line)
{
	const size_t key_size = through(line, '=').size;

	return (struct text){ line.data + key_size, line.size - key_size };
}

/* The line's item of the same solver, or an empty text. */
static struct text counterpart(struct text line, struct text item)
{
	for (struct text rest = values_of(line); rest.size;) {
		const struct text other = find(take_item(&rest), through(item, ':'));

		if (other.size)
			return other;
	}
	return (struct text){ NULL, 0 };
}

static bool is_own_work(struct text item, struct text given)
{
	const struct text before = counterpart(given, item);

	return item.size && (before.size != item.size || !find(before, item).size);
}

static char *put_text(char *to, struct text text, char end)
{
	for (size_t i = 0; i < text.size; i++)
		*to++ = text.data[i];
	*to = end;
	return to + (text.size > 0);
}

/* Another process may have tuned other solvers for that key, so the present line's items stay unless we tuned them. */
static bool write_by_solver(int fd, struct text line, struct text present, struct text given)
{
	char merged[line.size + present.size + 2], *end = put_text(merged, through(line, '='), '\0') - 1;

	for (struct text rest = values_of(line); rest.size;) {
		const struct text item = take_item(&rest);

		if (is_own_work(item, given) || !counterpart(present, item).size)
			end = put_text(end, item, ';');
	}
	for (struct text rest = values_of(present); rest.size;) {
		const struct text item = take_item(&rest);

		if (!is_own_work(counterpart(line, item), given))
			end = put_text(end, item, ';');
	}
	end[-1] = '\n';
	return syscall(SYS_write, fd, merged, end - merged) == end - merged;
}

void lines_merge(int to_fd, int blank_fd, int from_fd, int given_fd, bool has_solvers)
{
	__attribute__((cleanup(unmap))) const struct text to = map(blank_fd), from = map(from_fd),
							  given = map(given_fd);

	if (to.size && to.data[to.size - 1] != '\n')
		syscall(SYS_write, to_fd, "\n", 1);
	for (struct text rest = from; rest.size;) {
		const struct text line = take_line(&rest), key = through(line, '=');
		const struct text before = { from.data, (size_t)(line.data - from.data) };

		if (key.size == line.size || line.data[line.size - 1] != '\n' || find(to, line).size ||
		    find(before, key).size || (find(given, line).size && find(to, key).size))
			continue;
		const struct text present = find(to, key);

		if (has_solvers && line.size + present.size < LONGEST_MERGED
			    ? write_by_solver(to_fd, line, present, find(given, key))
			    : syscall(SYS_write, to_fd, line.data, line.size) == (long)line.size)
			blank_key(blank_fd, to, key);
	}
}
