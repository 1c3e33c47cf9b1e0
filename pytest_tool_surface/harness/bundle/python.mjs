// Running one of the package's modules for one request.
import { spawn, spawnSync } from 'node:child_process'
import { existsSync, readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const START_TIMEOUT_MS = 60_000
export const here = (path) => fileURLToPath(new URL(path, import.meta.url))
export const REINSTALL = [
  'If that Python has moved or no longer has pytest-tool-surface, run `tool-surface install dsh` again.',
  'reinstall',
]

const argumentsFor = (module) => ['-m', `pytest_tool_surface.harness.${module}`]
// Python does not run in the project, where a file such as json.py would be imported.
const PROCESS = { cwd: here('.'), stdio: ['pipe', 'pipe', 'ignore'], windowsHide: true }

export function runPython(python, module, request, { signal, timeout }) {
  return new Promise((resolve, reject) => {
    const child = spawn(python, argumentsFor(module), { ...PROCESS, signal, timeout })
    const chunks = []
    child.stdout.on('data', (chunk) => chunks.push(chunk))
    child.stdin.on('error', () => {}) // The exit status says more than the broken pipe.
    child.on('error', (error) => reject(new Error(`could not be run (${error.code})`)))
    child.on('close', (code, killedBy) => {
      if (code !== 0) return reject(new Error(`ended with ${killedBy ?? `exit ${code}`}`))
      try {
        resolve(JSON.parse(Buffer.concat(chunks).toString()))
      } catch {
        reject(new Error('gave no usable answer'))
      }
    })
    child.stdin.end(JSON.stringify(request))
  })
}

// Whether the package has changed since `install` copied this bundle from it.
export function isOutdated({ copiedFrom }) {
  const differs = (name) => !existsSync(here(name)) || !readFileSync(here(name)).equals(readFileSync(join(copiedFrom, name)))
  try {
    return readdirSync(copiedFrom).some(differs)
  } catch {
    return false // Either this is no copy, or the package has gone, which each part reports.
  }
}

// The harness applies a profile's patches before the home's, so a patch there finds no row of ours
// to disable. The bundle therefore reads the profile's file itself.
export function isDisabledByProfile(ctx, { python }) {
  const path = ctx.get('profileContext')?.patchPath
  const input = path && existsSync(path) ? readFileSync(path) : ''
  if (!input.includes('tool-surface')) return false
  const { stdout } = spawnSync(python, argumentsFor('profile'), { ...PROCESS, input, timeout: START_TIMEOUT_MS })
  return String(stdout).trim() === 'disabled'
}
