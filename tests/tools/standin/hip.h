/* The one call of the HIP runtime that the stand-in makes. */
#pragma once

int hipModuleLoadData(const void **module, const void *image);
