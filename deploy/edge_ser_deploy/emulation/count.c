/* A QEMU plugin that counts the guest's instructions. When the guest calls getpgid(MARKER_PID), it
 * prints the count since the last such call. The declarations replace QEMU's headers. */
#include <inttypes.h>
#include <stdio.h>

enum { GETPGID_ON_ARM64 = 155, MARKER_PID = 0x7ed6e5e4 };

typedef uint64_t plugin_id;
typedef void on_translation(plugin_id, void *block);
typedef void on_execution(unsigned core, void *data);
typedef void on_syscall(plugin_id, unsigned core, int64_t number, uint64_t first_argument);
size_t qemu_plugin_tb_n_insns(const void *block);
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, on_translation *);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, on_execution *, int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(plugin_id, on_syscall *);

int qemu_plugin_version = 2;
static _Atomic uint64_t instructions;

static void add_count(unsigned core, void *block_length) { instructions += (uintptr_t)block_length; }

static void instrument_block(plugin_id id, void *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, add_count, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void print_count(plugin_id id, unsigned core, int64_t number, uint64_t first_argument) {
    if (number == GETPGID_ON_ARM64 && first_argument == MARKER_PID) {
        dprintf(1, "%" PRIu64 "\n", instructions);
        instructions = 0;
    }
}

int qemu_plugin_install(plugin_id id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, instrument_block);
    qemu_plugin_register_vcpu_syscall_cb(id, print_count);
    return 0;
}
