// As much of LLVM's `opt` as hipclaim uses, which spares a download of all its tools:
//   opt INPUT -S -o OUTPUT -passes=PIPELINE [LLVM's own options]
#include <stdio.h>
#include <string.h>

// LLVM's C interface. Every handle is a pointer.
extern "C" {
void LLVMInitializeAMDGPUTargetInfo();
void LLVMInitializeAMDGPUTarget();
void LLVMInitializeAMDGPUTargetMC();
void LLVMParseCommandLineOptions(int count, char** words, const char* overview);
void* LLVMContextCreate();
int LLVMCreateMemoryBufferWithContentsOfFile(const char* path, void** buffer, char** error);
int LLVMParseIRInContext(void* context, void* buffer, void** module, char** error);
const char* LLVMGetTarget(void* module);
int LLVMGetTargetFromTriple(const char* triple, void** target, char** error);
void* LLVMCreateTargetMachine(void* target, const char* triple, const char* cpu,
                              const char* features, int level, int relocation, int code_model);
void* LLVMCreatePassBuilderOptions();
void* LLVMRunPasses(void* module, const char* passes, void* machine, void* options);
char* LLVMGetErrorMessage(void* error);
int LLVMPrintModuleToFile(void* module, const char* path, char** error);
}

static int fail(const char* message) {
  fprintf(stderr, "opt: %s\n", message);
  return 1;
}

int main(int count, char** words) {
  constexpr char passes_option[] = "-passes=";
  if (count < 6 || strncmp(words[5], passes_option, strlen(passes_option)))
    return fail("usage: opt INPUT -S -o OUTPUT -passes=PIPELINE [OPTION...]");
  const char *input = words[1], *output = words[4], *passes = words[5] + strlen(passes_option);
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  words[5] = words[0];
  LLVMParseCommandLineOptions(count - 5, words + 5, "");

  void *buffer, *module, *target;
  char* message;
  if (LLVMCreateMemoryBufferWithContentsOfFile(input, &buffer, &message) ||
      LLVMParseIRInContext(LLVMContextCreate(), buffer, &module, &message) ||
      LLVMGetTargetFromTriple(LLVMGetTarget(module), &target, &message))
    return fail(message);
  void* machine = LLVMCreateTargetMachine(target, LLVMGetTarget(module), "", "", 2, 0, 0);
  if (void* error = LLVMRunPasses(module, passes, machine, LLVMCreatePassBuilderOptions()))
    return fail(LLVMGetErrorMessage(error));
  return LLVMPrintModuleToFile(module, output, &message) ? fail(message) : 0;
}
