/* Kernels of the real size: a key of 1 KB, and 12 KB of code that bzip2 makes 5.5 KB. */
#include <bzlib.h>
#include <err.h>
#include <md5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

#define CODE_SIZE 12096
#define NOISE_SIZE 4950
/* Compressing is the cost of a kernel, so shapes share this many code objects. */
#define VARIANTS 127

struct variant {
	struct kernel kernel;
	char blob[CODE_SIZE], hash[MD5_DIGEST_STRING_LENGTH];
};

static struct variant variants[VARIANTS];

/* What every real convolution kernel is told about its data type. */
static const char data_type[] =
	" -DMIOPEN_USE_FP16=0 -DMIOPEN_USE_FP16x4=0 -DMIOPEN_USE_FP16x8=0 -DMIOPEN_USE_FP32=1"
	" -DMIOPEN_USE_INT8=0 -DMIOPEN_USE_BFP16=0 -DMIOPEN_USE_INT32=0"
	" -DMIOPEN_USE_RNE_BFLOAT16=1 -DMIOPEN_FP8_IEEE_EXPONENT_BIAS=0 -DMIOPEN_FP8_CLIPPING=1";

/* Real keys differ only in a few digits, well after their start. */
void kernel_args(int shape, char args[static KERNEL_ARGS_MAX])
{
	static char options[KERNEL_ARGS_MAX];

	if (!*options)
		for (int i = 0, length = 0; i < 44; i++)
			length += sprintf(options + length, " -DMLO_PARAMETER_%02d=%d", i, i % 8);
	snprintf(args, KERNEL_ARGS_MAX, "%.210s -DMLO_SHAPE=%d%s%.*s -mcpu=%s", options, shape, data_type,
		 (int)(strlen(options + 210) - strlen(data_type)), options + 210, arch_name());
}

/* The code starts with a line that says for which shapes it is, and one that says who made it. */
static void write_code(int variant, char code[static CODE_SIZE])
{
	unsigned state = (unsigned)variant + 1;

	memset(code, 0, CODE_SIZE);
	for (int i = 0; i < NOISE_SIZE; i++)
		code[128 + i] = (char)(rand_r(&state) >> 8);
	snprintf(code, 128, "%03d\n%s %s\n", variant, build_name, gpu_name());
}

const struct kernel *kernel_compile(int shape)
{
	struct variant *variant = &variants[shape % VARIANTS];
	unsigned size = sizeof(variant->blob);
	char code[CODE_SIZE];

	if (variant->kernel.blob)
		return &variant->kernel;
	write_code(shape % VARIANTS, code);
	if (BZ2_bzBuffToBuffCompress(variant->blob, &size, code, CODE_SIZE, 9, 0, 30) != BZ_OK)
		errx(2, "BZ2_bzBuffToBuffCompress failed");
	MD5Data((const uint8_t *)code, CODE_SIZE, variant->hash);
	variant->kernel = (struct kernel){ variant->blob, (int)size, CODE_SIZE, variant->hash };
	return &variant->kernel;
}

static bool equal(const struct kernel *a, const struct kernel *b)
{
	return a->size == b->size && a->blob_size == b->blob_size && strcmp(a->hash, b->hash) == 0 &&
	       memcmp(a->blob, b->blob, (size_t)a->blob_size) == 0;
}

static enum verdict damaged(const char *why)
{
	warnx("%s", why);
	return DAMAGED;
}

enum verdict kernel_check(const struct kernel *kernel, int shape)
{
	char code[CODE_SIZE], expected[CODE_SIZE], hash[MD5_DIGEST_STRING_LENGTH];
	unsigned size = kernel->size > 0 && kernel->size < CODE_SIZE ? (unsigned)kernel->size : CODE_SIZE;

	/* Spares a bulk run 50,000 decompressions. */
	if (equal(kernel, kernel_compile(shape)))
		return OURS;
	if (BZ2_bzBuffToBuffDecompress(code, &size, (char *)kernel->blob, (unsigned)kernel->blob_size, 0, 0) != BZ_OK)
		return damaged("BZ2_bzBuffToBuffDecompress failed");
	if (strcmp(MD5Data((const uint8_t *)code, size, hash), kernel->hash) != 0)
		return damaged("Possible database corruption");
	write_code(shape % VARIANTS, expected);
	if (size != CODE_SIZE || memcmp(code, expected, strlen("000\n")) != 0)
		return damaged("this is another shape's kernel");
	return memcmp(code, expected, CODE_SIZE) == 0 ? OURS : FOREIGN;
}
