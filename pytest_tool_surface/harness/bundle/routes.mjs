// The monitor's page, and the part of its API that the page uses, behind the harness's login.
import { request as httpRequest } from 'node:http'
import { buffer } from 'node:stream/consumers'

const BASE = '/api/tool-surface'
const TIMEOUT_MS = 5000
const FORWARDED = {
  overview: ['GET'],
  config: ['GET'],
  'config/changes': ['GET', 'POST'],
  intervention: ['POST'],
  reset: ['POST'],
}
const HEADERS = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' }

// `monitor.page` comes from our own Python process. Whatever answers at the monitor's port is only
// ever passed on as JSON, because a script served here could act as the logged-in user.
export function applyRoutes(ctx, monitor) {
  // Not in the plugin's `inject`, because a profile without a page has no `connection`.
  ctx.inject(['connection'], ({ connection }) => {
    const register = (path, methods, fetch) =>
      connection.fetch.register({ path: `${BASE}/${path}`, methods, requestBody: 'buffered', fetch })

    register('installed', ['GET'], async () => Response.json({ monitor: true }, { headers: HEADERS }))
    register('monitor', ['GET'], async () => {
      const headers = { ...HEADERS, 'content-security-policy': "frame-ancestors 'self'" }
      if (monitor.page) return new Response(monitor.page, { headers: { ...headers, 'content-type': 'text/html; charset=utf-8' } })
      return new Response(monitor.problem ?? '', { status: 503, headers })
    })
    for (const [path, methods] of Object.entries(FORWARDED)) {
      register(`api/${path}`, methods, (request) => forward(monitor.address, path, request).catch(
        () => Response.json({ ok: false, error: 'the monitor is not running', problem: monitor.problem }, { status: 502, headers: HEADERS })))
    }
  })
}

// No header is passed on: the monitor refuses the page's Origin, and must not get its cookie.
// node:http rather than fetch, which the harness may have pointed at a proxy.
async function forward(address, path, request) {
  if (!address) throw new Error('not connected')
  const { method, url } = request
  const body = method === 'GET' ? undefined : await request.text()
  const options = { ...address, method, path: `/api/${path}${new URL(url).search}`, agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) }
  const answer = await new Promise((resolve, reject) => httpRequest(options, resolve).on('error', reject).end(body))
  return new Response(await buffer(answer), { status: answer.statusCode, headers: { ...HEADERS, 'content-type': 'application/json' } })
}
