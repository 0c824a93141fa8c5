import { isInstalled } from './commands.mjs';
import { borrowPackage, isDebian } from './debian.mjs';

/** What to build for, and with what. */
export interface Toolchain {
  /** As `process.arch` names it. */
  arch: string;
  cc: string;
  cxx: string;
  ar: string;
}

/** This machine's compilers, or those in `CC`, `CXX` and `AR` for the architecture in `npm_config_arch`. */
export function defaultToolchain(): Toolchain {
  const { npm_config_arch: arch = process.arch, CC: cc = 'cc', CXX: cxx = 'c++', AR: ar = 'ar' } = process.env;
  return { arch, cc, cxx, ar };
}

/** The name that compilers, qemu and ISA-L give an architecture. */
export function cpuName(arch: string): string {
  return { x64: 'x86_64', arm64: 'aarch64' }[arch] ?? arch;
}

/** Debian's compilers for Linux on `arch`, native or cross. */
export function debianToolchain(arch: string): Toolchain {
  const prefix = `${cpuName(arch)}-linux-gnu-`;
  return { arch, cc: `${prefix}gcc`, cxx: `${prefix}g++`, ar: `${prefix}ar` };
}

function missing(what: string, debianPackage: string): Error {
  const remedies: Record<string, string> = {
    darwin: 'Run "xcode-select --install" and "brew install cmake nasm".',
    win32: "Install Visual Studio's C++ tools, CMake and NASM, and build in a developer prompt.",
  };
  const remedy = remedies[process.platform] ?? `Install it: on Debian, "sudo apt-get install ${debianPackage}".`;
  return new Error(`The build needs ${what}. ${remedy}`);
}

/** Makes a build tool available, from Debian's package of the same name if the system lacks it. */
export function requireTool(name: 'cmake' | 'make' | 'nasm'): void {
  if (isInstalled(name)) return;
  if (!isDebian) throw missing(name, name);
  try {
    // CMake looks for its modules beside itself, so a system's leftover cmake-data is of no use.
    borrowPackage(name, name === 'cmake' ? ['cmake-data'] : []);
  } catch (cause) {
    throw Object.assign(missing(name, name), { cause });
  }
}

export function requireCompiler({ cxx }: Toolchain): void {
  if (process.platform === 'win32') {
    if (!isInstalled('cl')) throw missing('a C++ compiler', 'g++');
    return;
  }
  // CXX may carry arguments.
  if (!isInstalled(cxx) && !isInstalled(cxx.split(' ')[0]!)) throw missing(`a C++ compiler (${cxx})`, 'g++');
  requireTool('make');
}
