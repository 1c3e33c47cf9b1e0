// DeepSeek Harness plugin. It forwards events to Python, which makes every decision.
// `config` is {python, copiedFrom?, settings?, gate?, monitor?, lock?, enforce?}, as `install dsh` writes it.
import { applyGate } from './gate.mjs'
import { applyLock } from './lock.mjs'
import { applyMonitor } from './monitor.mjs'
import { createNotices, isSubagent } from './notices.mjs'
import { isDisabledByProfile, isOutdated } from './python.mjs'
import { applyRoutes } from './routes.mjs'

export const name = 'tool-surface'
export const inject = ['agents', 'sessions', 'tools']

const OUTDATED = [
  'pytest-tool-surface has changed since this plugin was installed. Run `tool-surface install dsh` again with the same options, and restart the harness.',
  'outdated',
]

export function apply(ctx, config) {
  if (isDisabledByProfile(ctx, config)) return
  const notices = createNotices(ctx)
  if (config.lock) applyLock(ctx, config, notices)
  if (config.gate !== false) applyGate(ctx, config, notices)
  if (config.monitor) applyRoutes(ctx, applyMonitor(ctx, config, notices))

  const told = new WeakSet()
  ctx.on('agent/inbox/claimed', ({ agent }) => {
    if (isSubagent(agent) || told.has(agent) || !isOutdated(config)) return
    told.add(agent)
    notices.add(agent, 'plugin', [OUTDATED])
  })
}
