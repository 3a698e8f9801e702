/* start.c: what the shim does in every process: it looks at the names of the libraries as they are loaded. */
#include "apptainer.h"
#include "base.h"
#include "hooks.h"
#include "next.h"

/* It may have been loaded long before MIOpen, or after it. */
static int look_for_compiler(struct dl_phdr_info *info, size_t size, void *context)
{
	(void)size, (void)context;
	if (after(base_name(info->dlpi_name), "libamd_comgr"))
		hooks_install_compiler(info);
	return 0;
}

static int look_at(struct dl_phdr_info *info, size_t size, void *is_first)
{
	static unsigned long long seen_loads;
	const char *name = base_name(info->dlpi_name), *rest = after(name, "libMIOpen");

	(void)size;
	if (*(bool *)is_first && info->dlpi_adds == seen_loads)
		return 1;
	*(bool *)is_first = false;
	seen_loads = info->dlpi_adds;
	/* Wheels add "-HASH" to the name. Other endings are MIOpen's own plugins. */
	if (rest && (*rest == '.' || *rest == '-')) {
		hooks_install(info);
		dl_iterate_phdr(look_for_compiler, NULL);
	}
	return 0;
}

/* Each library calls this weak symbol once it is relocated, before its constructors. libc lacks it, so it reaches us
 * even from a library that was loaded with RTLD_DEEPBIND. */
EXPORT void __gmon_start__(void);
EXPORT void __gmon_start__(void)
{
	KEEP_ERRNO;

	next_functions();
	dl_iterate_phdr(look_at, &(bool){ true });
}

/* A program that was linked with -pg has that symbol itself. */
__attribute__((constructor)) static void start(int count, char **arguments, char **environment)
{
	KEEP_ERRNO;

	__gmon_start__();
	/* musl passes a constructor nothing. */
	if (count > 0 && (uintptr_t)environment - (uintptr_t)arguments == (count + 1ul) * sizeof *arguments)
		apptainer_prepare(count, arguments);
}
