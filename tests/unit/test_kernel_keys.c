#include "miopen/kernel.h"
#include "support/cachefile.h"

#define NAME "conv.cl.o\0"
/* Of ROCm 6.0 and later. */
#define BLOCK \
	" -DMIOPEN_USE_FP16=0 -DMIOPEN_USE_FP16x4=0 -DMIOPEN_USE_FP16x8=0 -DMIOPEN_USE_FP32=1 -DMIOPEN_USE_INT8=0" \
	" -DMIOPEN_USE_BFP16=0 -DMIOPEN_USE_INT32=0 -DMIOPEN_USE_RNE_BFLOAT16=1 -DMIOPEN_FP8_IEEE_EXPONENT_BIAS=0" \
	" -DMIOPEN_FP8_CLIPPING=1"
#define BLOCK_OF_4_3 \
	" -DMIOPEN_USE_FP16=1 -DMIOPEN_USE_FP32=0 -DMIOPEN_USE_INT8=0 -DMIOPEN_USE_INT8x4=0 -DMIOPEN_USE_BFP16=0" \
	" -DMIOPEN_USE_INT32=0 -DMIOPEN_USE_RNE_BFLOAT16=1"
#define BLOCK_OF_5_7 \
	" -DMIOPEN_USE_FP16=0 -DMIOPEN_USE_FP16x4=0 -DMIOPEN_USE_FP16x8=0 -DMIOPEN_USE_FP32=0 -DMIOPEN_USE_INT8=0" \
	" -DMIOPEN_USE_INT8x4=0 -DMIOPEN_USE_BFP16=0 -DMIOPEN_USE_INT32=0 -DMIOPEN_USE_RNE_BFLOAT16=1" \
	" -DMIOPEN_USE_FP64=1"

#define assert_twins(before, block, after) \
	assert_pair(LITERAL(NAME before block after), LITERAL(NAME before block block after))
#define assert_unique(key) assert_int_equal(form_of(LITERAL(key)), KERNEL_UNIQUE)

static enum kernel_form form_of(struct bytes key)
{
	cleanup(buffer_free) struct buffer other = { 0 };

	return kernel_other_key(key, &other);
}

static void assert_pair(struct bytes single, struct bytes doubled)
{
	cleanup(buffer_free) struct buffer other = { 0 };

	assert_int_equal(kernel_other_key(single, &other), KERNEL_SINGLE);
	assert_true(bytes_equal(buffer_bytes(&other), doubled));
	assert_int_equal(kernel_other_key(doubled, &other), KERNEL_DOUBLED);
	assert_true(bytes_equal(buffer_bytes(&other), single));
}

static void the_block_is_doubled_wherever_it_stands(void **state)
{
	(void)state;
	assert_twins("", BLOCK, "");
	assert_twins("", BLOCK, " -mcpu=gfx90a");
	assert_twins(" -DMLO_ALU_VTILE1=8", BLOCK, " -DMLO_CONV_BIAS=0 -mcpu=gfx90a");
	assert_twins(" -DA=1 -cl-denorms-are-zero ", BLOCK, " -DB=\"a b\"");
	assert_twins("-DFLAG", BLOCK, "");
}

static void each_release_and_type_has_its_block(void **state)
{
	(void)state;
	assert_twins(" -DA=1", BLOCK_OF_4_3, " -mcpu=gfx906");
	assert_twins(" -DA=1", BLOCK_OF_5_7, " -mcpu=gfx906");
	assert_twins(" -DA=1", BLOCK " -DMIOPEN_USE_FP8=1 -DMIOPEN_USE_FP8=1", "");
	assert_twins(" -DA=1", BLOCK " -DMIOPEN_USE_BFP8=1", "");
}

static void other_repetitions_have_no_twin(void **state)
{
	(void)state;
	assert_unique(NAME BLOCK BLOCK BLOCK);
	assert_unique(NAME BLOCK BLOCK_OF_4_3);
	assert_unique(NAME BLOCK BLOCK "0");
	assert_unique(NAME BLOCK BLOCK " -DMIOPEN_USE_FP64=1");
	assert_unique(NAME BLOCK " -DMIOPEN_USE_FP16=x");
}

static void a_block_that_may_be_a_value_has_no_twin(void **state)
{
	(void)state;
	assert_unique(NAME " -DA=\"x=" BLOCK " \"");
	assert_unique(NAME " -DA='x=" BLOCK " '");
	assert_unique(NAME " -DA=\\" BLOCK);
	assert_unique(NAME " -include" BLOCK);
	assert_unique(NAME " -D" BLOCK);
	assert_unique("a=" BLOCK " .o\0 -O3");
}

static void a_key_without_the_block_has_no_twin(void **state)
{
	(void)state;
	assert_unique("");
	assert_unique(NAME);
	assert_unique(NAME " -Wa,-defsym,MIOPEN_USE_FP16=1");
	assert_unique(NAME " -DMIOPEN_USE_FP32=1 -DMIOPEN_USE_FP16=0");
	assert_unique(NAME " -DMIOPEN_USE_FP16=0 -DMIOPEN_USE_FP32=1 -DMIOPEN_USE_FPMIX=0");
}

static void no_twin_is_longer_than_a_key_may_be(void **state)
{
	static uint8_t key[RECORD_MAX_KEY];
	const size_t longest = RECORD_MAX_KEY - strlen(BLOCK);
	cleanup(buffer_free) struct buffer other = { 0 };

	(void)state;
	memcpy(memset(key, ' ', sizeof key), NAME BLOCK, sizeof(NAME BLOCK) - 1);
	assert_int_equal(form_of((struct bytes){ key, longest + 1 }), KERNEL_UNIQUE);
	assert_int_equal(kernel_other_key((struct bytes){ key, longest }, &other), KERNEL_SINGLE);
	assert_pair((struct bytes){ key, longest }, buffer_bytes(&other));
}

static void a_written_file_has_a_kernel_under_both_keys(void **state)
{
	cleanup_records struct record_list one = { 0 }, written = { 0 }, expected = { 0 }, list = { 0 };

	record_list_add_kernel(&one, 0, 16, 100);
	record_list_add(&written, LITERAL(NAME BLOCK), one.items->value);
	record_list_add(&expected, LITERAL(NAME BLOCK), one.items->value);
	record_list_add(&expected, LITERAL(NAME BLOCK BLOCK), one.items->value);
	for (int both = 0; both < 2; both++) {
		cachefile_write(*state, "file", FILE_KERNELS, both ? &expected : &written);
		cachefile_read(*state, "file", (struct reader_source){ .kind = FILE_KERNELS }, &list);
		record_list_assert_equal(&list, &expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_block_is_doubled_wherever_it_stands),
		cmocka_unit_test(each_release_and_type_has_its_block),
		cmocka_unit_test(other_repetitions_have_no_twin),
		cmocka_unit_test(a_block_that_may_be_a_value_has_no_twin),
		cmocka_unit_test(a_key_without_the_block_has_no_twin),
		cmocka_unit_test(no_twin_is_longer_than_a_key_may_be),
		test_in_dir(a_written_file_has_a_kernel_under_both_keys),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
