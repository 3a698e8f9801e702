/*
 * Preloaded in place of a GPU: the calls of the HIP runtime, rocBLAS and rocRAND that libMIOpen and MIOpenDriver make.
 * Memory is host memory and no kernel runs. Compiling and caching kernels is left to the real code.
 *
 * NOGPU_ARCH and NOGPU_CUS choose the device, and with it the names of MIOpen's cache files.
 * NOGPU_JITTER=PERCENT adds noise to kernel times. NOGPU_TUNING=N halves the Nth, to pick a tuning's winner.
 * NOGPU_RUN_MS=MS makes each timed run of a kernel last that long, so that a search takes time.
 * NOGPU_SOLVERS=one leaves a single solver, so that a shape costs one cheap kernel and none is common to all.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define MEMORY ((size_t)64 << 30)

/* Defines a call that ignores its arguments and succeeds. The label keeps it clear of HIP's prototype. */
#define SUCCEEDS(name) \
	int nogpu_##name(void) __asm__(#name); \
	int nogpu_##name(void) \
	{ \
		return 0; \
	}

/* Defines a call that returns a handle through its first argument. Nobody looks behind such a handle. */
#define CREATES(name) \
	int nogpu_##name(void **handle) __asm__(#name); \
	int nogpu_##name(void **handle) \
	{ \
		*handle = &opaque; \
		return 0; \
	}

static char opaque;
static _Thread_local uintptr_t last_kernel;

static const char *setting(const char *name, const char *fallback)
{
	const char *value = getenv(name);

	return value && *value ? value : fallback;
}

/*
 * Debian ships MIOpen without its assembly kernels. The implicit GEMM ones build slowly, and in 6.4.3 not at all.
 * Setting this here keeps it out of /proc/PID/environ, so that the process looks like an ordinary user's.
 */
__attribute__((constructor)) static void skip_unusable_solvers(void)
{
	setenv("MIOPEN_DEBUG_GCN_ASM_KERNELS", "0", 1);
	setenv("MIOPEN_DEBUG_CONV_IMPLICIT_GEMM", "0", 0);
	if (strcmp(setting("NOGPU_SOLVERS", "all"), "one") != 0)
		return;
	setenv("MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_FWD", "0", 0);
	/* A test that switches the direct solvers off needs another to remain. */
	if (strcmp(setting("MIOPEN_DEBUG_CONV_DIRECT", "1"), "0") != 0)
		setenv("MIOPEN_DEBUG_CONV_GEMM", "0", 0);
}

CREATES(hipEventCreate)
CREATES(hipEventCreateWithFlags)
CREATES(hipModuleLoad)
CREATES(hipModuleLoadData)
CREATES(hipStreamCreate)
CREATES(hipStreamCreateWithFlags)
CREATES(rocblas_create_handle)
CREATES(rocrand_create_generator)

SUCCEEDS(hipDeviceSynchronize)
SUCCEEDS(hipEventDestroy)
SUCCEEDS(hipEventRecord)
SUCCEEDS(hipEventSynchronize)
SUCCEEDS(hipInit)
SUCCEEDS(hipMemcpy)
SUCCEEDS(hipMemcpyWithStream)
SUCCEEDS(hipMemsetAsync)
SUCCEEDS(hipModuleLaunchCooperativeKernel)
SUCCEEDS(hipModuleUnload)
SUCCEEDS(hipSetDevice)
SUCCEEDS(hipStreamDestroy)
SUCCEEDS(hipStreamSynchronize)
SUCCEEDS(hipStreamWaitEvent)
SUCCEEDS(rocblas_destroy_handle)
SUCCEEDS(rocblas_gemm_ex)
SUCCEEDS(rocblas_gemm_ex3)
SUCCEEDS(rocblas_gemm_strided_batched_ex)
SUCCEEDS(rocblas_gemm_strided_batched_ex3)
SUCCEEDS(rocblas_get_atomics_mode)
SUCCEEDS(rocblas_set_atomics_mode)
SUCCEEDS(rocblas_set_stream)
SUCCEEDS(rocblas_sgemv)
SUCCEEDS(rocrand_destroy_generator)
SUCCEEDS(rocrand_generate_uniform)
SUCCEEDS(rocrand_generate_uniform_double)
SUCCEEDS(rocrand_generate_uniform_half)
SUCCEEDS(rocrand_set_offset)
SUCCEEDS(rocrand_set_ordering)
SUCCEEDS(rocrand_set_seed)

hipError_t hipGetDeviceCount(int *count)
{
	*count = 1;
	return hipSuccess;
}

hipError_t hipRuntimeGetVersion(int *version)
{
	*version = HIP_VERSION;
	return hipSuccess;
}

hipError_t hipGetDevice(int *device)
{
	*device = 0;
	return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device)
{
	*properties = (hipDeviceProp_t){
		.name = "No GPU",
		.totalGlobalMem = MEMORY,
		.sharedMemPerBlock = 64 << 10,
		.warpSize = 64,
		.multiProcessorCount = atoi(setting("NOGPU_CUS", "110")),
	};
	snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s",
		 setting("NOGPU_ARCH", "gfx90a:sramecc+:xnack-"));
	return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device)
{
	hipDeviceProp_t properties;

	hipGetDeviceProperties(&properties, device);
	switch (attribute) {
	case hipDeviceAttributeMultiprocessorCount:
		*value = properties.multiProcessorCount;
		break;
	case hipDeviceAttributeMaxSharedMemoryPerBlock:
		*value = (int)properties.sharedMemPerBlock;
		break;
	case hipDeviceAttributeWarpSize:
		*value = properties.warpSize;
		break;
	case hipDeviceAttributeMaxGridDimX:
		*value = INT32_MAX;
		break;
	default:
		*value = 0;
	}
	return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *total, hipDevice_t device)
{
	*total = MEMORY;
	return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *available, size_t *total)
{
	*available = *total = MEMORY;
	return hipSuccess;
}

hipError_t hipMalloc(void **memory, size_t size)
{
	*memory = malloc(size);
	return *memory ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipMemPtrGetInfo(void *memory, size_t *size)
{
	*size = malloc_usable_size(memory);
	return hipSuccess;
}

hipError_t hipFree(void *memory)
{
	free(memory);
	return hipSuccess;
}

/* A kernel's handle is a hash of its name, and its run time follows from that: every run ranks solvers alike. */
hipError_t hipModuleGetFunction(hipFunction_t *kernel, hipModule_t module, const char *name)
{
	uintptr_t hash = 1;

	while (*name)
		hash = hash * 31 + (unsigned char)*name++;
	*kernel = (hipFunction_t)hash;
	return hipSuccess;
}

hipError_t hipExtModuleLaunchKernel(hipFunction_t kernel, ...)
{
	last_kernel = (uintptr_t)kernel;
	return hipSuccess;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop)
{
	const float jitter = strtof(setting("NOGPU_JITTER", "0"), NULL) / 100;
	static int measurements;
	int16_t noise = 0;

	if (jitter > 0 && getrandom(&noise, sizeof noise, 0) < 0)
		return hipErrorUnknown;
	usleep(1000 * (useconds_t)atoi(setting("NOGPU_RUN_MS", "0")));
	*milliseconds = (float)(1 + last_kernel % 97) / 100 * (1 + jitter * (float)noise / INT16_MAX);
	if (++measurements == atoi(setting("NOGPU_TUNING", "0")))
		*milliseconds /= 2;
	return hipSuccess;
}

/* hiprtc opens the runtime by name to ask for the device. It gets the whole program, where our calls come first. */
void *dlopen(const char *file, int flags)
{
	__typeof__(dlopen) *real_dlopen = dlsym(RTLD_NEXT, "dlopen");

	return real_dlopen(file && strstr(file, "libamdhip64") ? NULL : file, flags);
}

/*
 * A build without hiprtc starts clang by an absolute path. This swaps its directory for $NOGPU_CLANG_DIR, and puts
 * $NOGPU_CLANG_WRAPPER before it.
 */
FILE *popen(const char *command, const char *mode)
{
	__typeof__(popen) *real_popen = dlsym(RTLD_NEXT, "popen");
	const char *name = strstr(command, "/clang"), *path = name;
	char *changed;

	if (!name || !getenv("NOGPU_CLANG_DIR"))
		return real_popen(command, mode);
	while (path > command && path[-1] != ' ')
		path--;
	if (asprintf(&changed, "%.*s$NOGPU_CLANG_WRAPPER \"$NOGPU_CLANG_DIR\"%s", (int)(path - command), command,
		     name) < 0)
		return NULL;
	FILE *stream = real_popen(changed, mode);
	free(changed);
	return stream;
}
