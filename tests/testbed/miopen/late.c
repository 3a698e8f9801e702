/* Takes the place of convolve.c in convs-late, which like Python has no libMIOpen until it needs one. */
#include <dlfcn.h>
#include <err.h>
#include <stddef.h>

#include "convs.h"

struct result convolve_shapes(const struct shapes *shapes)
{
	void *library = dlopen("convolve.so", RTLD_LAZY | RTLD_GLOBAL);
	__typeof__(convolve_shapes) *real = library ? dlsym(library, "convolve_shapes") : NULL;

	if (!real)
		errx(1, "%s", dlerror());
	return real(shapes);
}
