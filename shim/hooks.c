#include "hooks.h"

#include "base.h"
#include "next.h"
#include "object.h"
#include "session.h"

/* std::filesystem::temp_directory_path(), and the two halves of the inline path::assign(). */
#define CXX_TEMPORARY_PATH "_ZNSt10filesystem19temp_directory_pathB5cxx11Ev"
#define CXX_ASSIGN "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6assignEPKc"
#define CXX_SPLIT "_ZNSt10filesystem7__cxx114path14_M_split_cmptsEv"

/* Every function that we stand in front of takes up to five integers or pointers, but for the searches. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e
#define ARGUMENTS a, b, c, d, e
#define SEARCH_PARAMETERS PARAMETERS, void *f, void *g, void *h, int i, void *j, void *k, void *l, size_t m, bool tunes
#define SEARCH_ARGUMENTS ARGUMENTS, f, g, h, i, j, k, l, m, tunes
typedef uintptr_t function(PARAMETERS);
typedef int search_function(SEARCH_PARAMETERS);

enum {
	TUNING_POLICY_NONE = 1
};

enum hook {
	ATTRIBUTE,
	FIND_MODE,
	TUNING_POLICY,
	WORKSPACE_LIMIT,
	TUNING_OPTION,
	SEARCH_FORWARD,
	SEARCH_DATA,
	SEARCH_WEIGHTS,
	LOAD,
	LOAD_DATA,
	LOAD_DATA_EX,
	HOOKS,
	FIRST_IMPORT = LOAD
};

static function *real[HOOKS], *cxx_temporary_path, *cxx_assign, *cxx_split;
static uintptr_t *slots[HOOKS], *getenv_slot, hooked_base;

static uintptr_t set_attribute(PARAMETERS)
{
	struct decimal attribute, value;
	char name[64];

	session_note(JOIN(name, CALL_ATTRIBUTE ".", spell(&attribute, (uint32_t)b)), spell(&value, (uint32_t)c));
	return real[ATTRIBUTE](ARGUMENTS);
}

static uintptr_t set_find_mode(PARAMETERS)
{
	session_note(CALL_FIND_MODE, spell(&(struct decimal){ "" }, (uint32_t)b));
	return real[FIND_MODE](ARGUMENTS);
}

static uintptr_t set_tuning_policy(PARAMETERS)
{
	session_note(CALL_TUNING_POLICY, spell(&(struct decimal){ "" }, (uint32_t)b));
	if ((uint32_t)b != TUNING_POLICY_NONE)
		session_flag(HELLO_TUNES);
	return real[TUNING_POLICY](ARGUMENTS);
}

static uintptr_t set_workspace_limit(PARAMETERS)
{
	session_note(CALL_WORKSPACE_LIMIT, spell(&(struct decimal){ "" }, b));
	return real[WORKSPACE_LIMIT](ARGUMENTS);
}

static uintptr_t set_tuning_option(PARAMETERS)
{
	if ((uint32_t)b)
		session_flag(HELLO_TUNES);
	return real[TUNING_OPTION](ARGUMENTS);
}

static int search(enum hook hook, SEARCH_PARAMETERS)
{
	if (tunes)
		session_flag(HELLO_TUNES);
	return ((search_function *)(void *)real[hook])(SEARCH_ARGUMENTS);
}

static int search_forward(SEARCH_PARAMETERS)
{
	return search(SEARCH_FORWARD, SEARCH_ARGUMENTS);
}

static int search_data(SEARCH_PARAMETERS)
{
	return search(SEARCH_DATA, SEARCH_ARGUMENTS);
}

static int search_weights(SEARCH_PARAMETERS)
{
	return search(SEARCH_WEIGHTS, SEARCH_ARGUMENTS);
}

static uintptr_t load_kernel(enum hook hook, function *self, PARAMETERS)
{
	session_loads_kernel();
	const uintptr_t result = real[hook](ARGUMENTS);

	/* With lazy binding, the first call has put the real function in our place. */
	const uintptr_t bound = __atomic_load_n(slots[hook], __ATOMIC_RELAXED);

	if (bound != (uintptr_t)self) {
		real[hook] = (function *)bound;
		*slots[hook] = (uintptr_t)self;
	}
	return result;
}

static uintptr_t load(PARAMETERS)
{
	return load_kernel(LOAD, load, ARGUMENTS);
}

static uintptr_t load_data(PARAMETERS)
{
	return load_kernel(LOAD_DATA, load_data, ARGUMENTS);
}

static uintptr_t load_data_ex(PARAMETERS)
{
	return load_kernel(LOAD_DATA_EX, load_data_ex, ARGUMENTS);
}

static const struct {
	const char *name;
	void *ours;
} hooks[HOOKS] = {
	[ATTRIBUTE] = { CALL_ATTRIBUTE, set_attribute },
	[FIND_MODE] = { CALL_FIND_MODE, set_find_mode },
	[TUNING_POLICY] = { CALL_TUNING_POLICY, set_tuning_policy },
	[WORKSPACE_LIMIT] = { CALL_WORKSPACE_LIMIT, set_workspace_limit },
	[TUNING_OPTION] = { "miopenSetFindOptionTuning", set_tuning_option },
	[SEARCH_FORWARD] = { "miopenFindConvolutionForwardAlgorithm", search_forward },
	[SEARCH_DATA] = { "miopenFindConvolutionBackwardDataAlgorithm", search_data },
	[SEARCH_WEIGHTS] = { "miopenFindConvolutionBackwardWeightsAlgorithm", search_weights },
	[LOAD] = { "hipModuleLoad", load },
	[LOAD_DATA] = { "hipModuleLoadData", load_data },
	[LOAD_DATA_EX] = { "hipModuleLoadDataEx", load_data_ex },
};

/* MIOpen keeps its lock files there. `a` is the path that is returned, which starts with its string. */
static uintptr_t temporary_path(PARAMETERS)
{
	const uintptr_t result = cxx_temporary_path(ARGUMENTS);
	const char *own = session_temporary_dir();

	if (own) {
		cxx_assign(a, (uintptr_t)own, c, d, e);
		cxx_split(ARGUMENTS);
	}
	return result;
}

static bool can_answer_temporary_path(const char *name)
{
#ifdef __x86_64__
	return equal(name, CXX_TEMPORARY_PATH) && (cxx_temporary_path = (function *)next_find(name)) &&
	       (cxx_assign = (function *)next_find(CXX_ASSIGN)) && (cxx_split = (function *)next_find(CXX_SPLIT));
#else
	return (void)name, false;
#endif
}

static bool is_getenv(const struct object *object, size_t symbol)
{
	const char *name = object_symbol_name(object, symbol);

	return equal(name, "getenv") || equal(name, "secure_getenv");
}

static void redirect_import(const struct object *miopen, uintptr_t *slot, size_t symbol)
{
	const char *name = object_symbol_name(miopen, symbol);

	if (is_getenv(miopen, symbol) && object_write(miopen, slot, (uintptr_t)session_getenv))
		getenv_slot = slot;
	if ((after(name, "_ZNSt10filesystem") || after(name, "_ZN5boost10filesystem")) &&
	    contains(name, "temp_directory_path") &&
	    !(can_answer_temporary_path(name) && object_write(miopen, slot, (uintptr_t)temporary_path)))
		session_flag(HELLO_LOCKS_ELSEWHERE);
	for (enum hook hook = FIRST_IMPORT; hook < HOOKS; hook++) {
		if (equal(name, hooks[hook].name) && *slot != (uintptr_t)hooks[hook].ours) {
			real[hook] = (function *)*slot;
			slots[hook] = slot;
			object_write(miopen, slot, (uintptr_t)hooks[hook].ours);
		}
	}
}

static void redirect_call(const struct object *caller, uintptr_t *slot, size_t symbol)
{
	(void)symbol;
	for (enum hook hook = 0; hook < FIRST_IMPORT; hook++)
		if (real[hook] && *slot == (uintptr_t)real[hook] &&
		    !object_write(caller, slot, (uintptr_t)hooks[hook].ours))
			session_flag(HELLO_UNSEEN_CALLS);
}

static int redirect_calls_of(struct dl_phdr_info *info, size_t size, void *context)
{
	const struct object caller = object_open(info);

	(void)size, (void)context;
	object_each_slot(&caller, redirect_call);
	return 0;
}

/* The symbol table serves all who look the function up from now on, dlsym() too. Then come those who have already. */
static void redirect_exports(const struct object *miopen)
{
	for (enum hook hook = 0; hook < FIRST_IMPORT; hook++) {
		Elf64_Sym *symbol = object_function(miopen, hooks[hook].name);

		if (!symbol || miopen->base + symbol->st_value == (uintptr_t)hooks[hook].ours)
			continue;
		real[hook] = (function *)(miopen->base + symbol->st_value);
		if (!object_write(miopen, &symbol->st_value, (uintptr_t)hooks[hook].ours - miopen->base))
			session_flag(HELLO_UNSEEN_CALLS);
	}
	dl_iterate_phdr(redirect_calls_of, NULL);
}

static void redirect_second(const struct object *miopen, uintptr_t *slot, size_t symbol)
{
	if (is_getenv(miopen, symbol))
		object_write(miopen, slot, (uintptr_t)session_getenv_of_second);
}

void hooks_install(const struct dl_phdr_info *info)
{
	const struct object miopen = object_open(info);
	char build[65];

	object_build_id(&miopen, build);
	/* The same build may be unloaded, and come back at the same address or another. */
	if (!session_admits(build, info->dlpi_name)) {
		object_each_slot(&miopen, redirect_second);
	} else if (miopen.base != hooked_base || !getenv_slot || *getenv_slot != (uintptr_t)session_getenv) {
		hooked_base = miopen.base;
		object_each_slot(&miopen, redirect_import);
		redirect_exports(&miopen);
	}
}

static uintptr_t *compiler_slot;

static void redirect_compiler(const struct object *comgr, uintptr_t *slot, size_t symbol)
{
	if (is_getenv(comgr, symbol) && object_write(comgr, slot, (uintptr_t)session_getenv_of_compiler))
		compiler_slot = slot;
}

void hooks_install_compiler(const struct dl_phdr_info *info)
{
	const struct object comgr = object_open(info);

	if (getenv_slot && !compiler_slot)
		object_each_slot(&comgr, redirect_compiler);
}
