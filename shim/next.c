#include "next.h"

#include "base.h"
#include "object.h"

char shim_path[HELLO_PATH_SIZE], run_path[HELLO_PATH_SIZE];

struct search {
	const char *const *names;
	void **found;
	size_t count;
	bool past_shim;
};

/* The shim is RUN/RANDOM/NAME. */
static void note_own_path(const char *path)
{
	char *end = run_path + length_of(JOIN(run_path, JOIN(shim_path, path)));

	for (int slashes = 0; end > run_path && slashes < 2; *end = '\0')
		slashes += *--end == '/';
}

static int search_object(struct dl_phdr_info *info, size_t size, void *context)
{
	extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
	struct search *search = context;
	bool all = true;

	(void)size;
	if (!search->past_shim) {
		search->past_shim = info->dlpi_addr == (uintptr_t)&__ehdr_start;
		if (search->past_shim && !*shim_path)
			note_own_path(info->dlpi_name);
		return 0;
	}
	const struct object object = object_open(info);

	for (size_t i = 0; i < search->count; i++) {
		const Elf64_Sym *symbol = search->found[i] ? NULL : object_function(&object, search->names[i]);

		if (symbol)
			search->found[i] = (void *)(object.base + symbol->st_value);
		all &= search->found[i] != NULL;
	}
	return all;
}

void *next_find(const char *name)
{
	void *found = NULL;

	dl_iterate_phdr(search_object, &(struct search){ .names = &name, .found = &found, .count = 1 });
	return found;
}

/* Looked up at the start, as the loader's lock may be held for ever in the child of a fork. */
const struct next *next_functions(void)
{
	static const char *const names[] = { "execve", "execvpe", "fexecve", "posix_spawn", "posix_spawnp",
					     "_exit",  "system",  "popen",   "setenv" };
	static union {
		struct next by_name;
		void *list[COUNT_OF(names)];
	} next;
	static bool known;

	if (!known)
		dl_iterate_phdr(search_object,
				&(struct search){ .names = names, .found = next.list, .count = COUNT_OF(names) });
	known = true;
	return &next.by_name;
}
