// A qemu-user plugin. Each time the aarch64 guest calls getpgid, it writes the number of
// instructions so far to the file $INSTRUCTION_COUNT. Distributions ship no qemu-plugin.h.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { GETPGID = 155 };

size_t qemu_plugin_tb_n_insns(const void *block);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void *callback, int flags, void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void *callback);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void *callback);

int qemu_plugin_version = PLUGIN_VERSION;
static uint64_t count;

static void executed(unsigned cpu, void *size) { count += (uintptr_t)size; }

static void translated(uint64_t id, void *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, executed, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void called(uint64_t id, unsigned cpu, int64_t number) {
    FILE *file = number == GETPGID ? fopen(getenv("INSTRUCTION_COUNT"), "w") : NULL;
    if (file) {
        fprintf(file, "%llu", (unsigned long long)count);
        fclose(file);
    }
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
