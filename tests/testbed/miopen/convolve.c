/* The calls into the real MIOpen. */
#include <err.h>
#include <stdbool.h>

typedef struct miopenTensorArgument_t miopenTensorArgument_t; /* miopen.h uses this name as only C++ allows */
#include <miopen/miopen.h>

#include "convs.h"

static miopenTensorDescriptor_t tensor(int n, int c, int h, int w)
{
	miopenTensorDescriptor_t descriptor;

	if (miopenCreateTensorDescriptor(&descriptor) ||
	    miopenSet4dTensorDescriptor(descriptor, miopenFloat, n, c, h, w))
		errx(1, "cannot describe a tensor");
	return descriptor;
}

/* Shapes differ in their channels and image size. No kernel runs, so one small buffer stands for all data. */
static bool convolve(miopenHandle_t handle, const struct shapes *shapes, int shape, float *best_time)
{
	static float data[16];
	const float alpha = 1, beta = 0;
	const int batch = 2, filters = 16, channels = 8 * (1 + shape % 16), side = 16 + shape / 16;
	const int filter = shapes->filter;
	miopenTensorDescriptor_t x = tensor(batch, channels, side, side), w = tensor(filters, channels, filter, filter),
				 y = tensor(batch, filters, side, side);
	miopenConvolutionDescriptor_t conv;
	miopenConvAlgoPerf_t best = { 0 };
	size_t workspace;
	int found;

	if (miopenCreateConvolutionDescriptor(&conv))
		errx(1, "cannot describe a convolution");
	bool ok = !miopenInitConvolutionDescriptor(conv, miopenConvolution, filter / 2, filter / 2, 1, 1, 1, 1) &&
		  !(shapes->deterministic &&
		    miopenSetConvolutionAttribute(conv, MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC, 1)) &&
		  !miopenConvolutionForwardGetWorkSpaceSize(handle, w, x, conv, y, &workspace) &&
		  !miopenFindConvolutionForwardAlgorithm(handle, x, data, w, data, conv, y, data, 1, &found, &best,
							 data, workspace, shapes->exhaustive) &&
		  !miopenConvolutionForward(handle, &alpha, x, data, w, data, conv, best.fwd_algo, &beta, y, data, data,
					    workspace);

	*best_time = best.time;
	miopenDestroyConvolutionDescriptor(conv);
	miopenDestroyTensorDescriptor(x);
	miopenDestroyTensorDescriptor(w);
	miopenDestroyTensorDescriptor(y);
	return ok;
}

struct result convolve_shapes(const struct shapes *shapes)
{
	static miopenHandle_t handle;
	struct result result = { 0 };

	if (!handle && miopenCreate(&handle))
		errx(1, "miopenCreate failed");
	for (int shape = shapes->first; shape < shapes->first + shapes->count; shape++) {
		timed = 0;
		result.failed += !convolve(handle, shapes, shape, &result.best);
		result.searched += timed > 0;
	}
	return result;
}
