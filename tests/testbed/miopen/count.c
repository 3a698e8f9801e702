/* Counts compiles, kernel loads and timings by standing between libMIOpen and what it calls. */
#define _GNU_SOURCE
#include <amd_comgr/amd_comgr.h>
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <string.h>

#include "convs.h"

/* The definition that one of ours hides. */
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

atomic_int compiled, loaded, timed;

/* MIOpen has three ways to a compiler: hiprtc for HIP, comgr for the rest, or in some builds a clang process. */
int hiprtcCompileProgram(void *program, int count, const char **options)
{
	compiled++;
	return REAL(hiprtcCompileProgram)(program, count, options);
}

amd_comgr_status_t amd_comgr_do_action(amd_comgr_action_kind_t kind, amd_comgr_action_info_t info,
				       amd_comgr_data_set_t input, amd_comgr_data_set_t result)
{
	compiled += kind == AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE;
	return REAL(amd_comgr_do_action)(kind, info, input, result);
}

FILE *popen(const char *command, const char *mode)
{
	compiled += strstr(command, " -o ") && strstr(command, "clang");
	return REAL(popen)(command, mode);
}

hipError_t hipModuleLoad(hipModule_t *module, const char *path)
{
	loaded++;
	return REAL(hipModuleLoad)(module, path);
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image)
{
	loaded++;
	return REAL(hipModuleLoadData)(module, image);
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop)
{
	timed++;
	return REAL(hipEventElapsedTime)(milliseconds, start, stop);
}
