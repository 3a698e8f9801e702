/* The stand-in's HIP runtime. It is a library of its own, so that libMIOpen has to import the call. */
#include "hip.h"

int hipModuleLoadData(const void **module, const void *image)
{
	*module = image;
	return 0;
}
