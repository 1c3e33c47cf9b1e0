// The bundle's half in the harness's web page: notices in Chat, and a frame for the monitor's page.
// It is a classic script that the harness serves as it is. `id` is the name in package.json.
window.__ModuleLoader__.load({
  id: 'tool-surface',
  factory(require) {
    const { createElement: h, useEffect, useRef, useState, useSyncExternalStore } = require('react')
    const ID = 'tool-surface'
    const BASE = 'api/tool-surface'
    const [MIN_WIDTH, MIN_HEIGHT, BAR_HEIGHT, KEY_STEP, RETRY_MS] = [320, 260, 44, 16, 2000]
    const [WIDTH, HEIGHT, GAP, MIN_PAGE_WIDTH] = [380, 560, 8, 480]

    // Each entry is [English, Chinese].
    const WORDS = {
      title: ['Reasoning monitor', '推理监视器'],
      section: ['Monitor', '推理监视器'],
      collapse: ['Collapse to a bar', '收起为横条'],
      expand: ['Expand', '展开'],
      close: ['Close the monitor', '关闭监视器'],
      move: ['Move the panel: drag, or use the arrow keys', '移动面板：拖动或使用方向键'],
      resize: ['Resize the panel: drag, or use the arrow keys', '调整面板大小：拖动或使用方向键'],
      starting: ['Waiting for the monitor to start…', '正在等待监视器启动…'],
      down: ['The monitor is not running:', '监视器未运行：'],
      failed: ['Checks are failing', '检查未通过'],
      changed: ['A lock or plan was changed in this turn', '本轮修改了锁文件或计划'],
      gate: ['Message from the gate', '来自门禁的消息'],
      lock: ['The tools were not confirmed by the lock', '工具未通过锁文件的确认'],
      restart: ['A new conversation is advised', '建议开始新的对话'],
      plugin: ['The plugin is out of date', '插件需要更新'],
      monitor: ['Message from the reasoning monitor', '来自推理监视器的消息'],
    }
    const ICONS = {
      curve: 'M1.5 11.5h3l3-8 3 7 1.5-3h2.5',
      collapse: 'M3.5 8h9',
      expand: 'M3.5 3.5h9v9h-9z',
      close: 'M4 4l8 8M12 4l-8 8',
      resize: 'M13 7l-6 6M13 11l-2 2',
      warning: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01',
    }
    const STYLE = `
      .tool-surface-button { display: flex; flex: none; align-items: center; justify-content: center; gap: 8px; width: 28px; height: 28px;
        padding: 0; border: 0; border-radius: 8px; background: none; color: var(--dsw-alias-label-secondary); font: inherit; cursor: pointer; }
      .tool-surface-button:hover, .tool-surface-entry[aria-pressed="true"] { background: var(--dsw-alias-interactive-bg-hover); }
      .tool-surface-button svg { flex: none; }
      .tool-surface-entry { width: 36px; height: 36px; border-radius: var(--dsw-radius-md, 12px); color: var(--dsw-alias-label-primary); }
      .tool-surface-entry[data-wide] { flex: 1; justify-content: start; min-width: 0; height: 42px; margin: 0 -2px; padding: 0 8px; font-size: 14px; white-space: nowrap; }
      .tool-surface-panel { position: fixed; display: flex; flex-direction: column; box-sizing: border-box; overflow: hidden; pointer-events: auto;
        border: 1px solid var(--dsw-alias-border-l2); border-radius: 14px; box-shadow: 0 8px 32px #0000002e; font-size: 13px;
        background: var(--dsw-alias-bg-layer-1, Canvas); color: var(--dsw-alias-label-primary); -webkit-app-region: no-drag; }
      .tool-surface-panel[data-docked] { box-shadow: none; }
      :has(> [data-shell-overlay] .tool-surface-panel[data-docked]) { width: calc(100% - ${WIDTH + 2 * GAP}px); }
      .tool-surface-panel iframe, .tool-surface-waiting { flex: 1; width: 100%; min-width: 0; min-height: 0; border: 0; }
      .tool-surface-waiting { display: grid; place-content: center; box-sizing: border-box; margin: 0; padding: 0 14px; overflow: auto; overflow-wrap: anywhere; color: var(--dsw-alias-label-tertiary); }
      .tool-surface-head { display: flex; flex: none; align-items: center; gap: 2px; height: 40px; padding-right: 8px; border-bottom: 1px solid var(--dsw-alias-border-l2); }
      .tool-surface-grip { display: flex; flex: 1; align-self: stretch; align-items: center; gap: 8px; padding-left: 14px; font-weight: 600; cursor: move; touch-action: none; user-select: none; }
      .tool-surface-corner { position: absolute; right: 0; bottom: 0; display: flex; padding: 2px; color: var(--dsw-alias-label-tertiary); cursor: nwse-resize; touch-action: none; }
      .tool-surface-panel[data-collapsed] .tool-surface-head { position: absolute; inset: 0; height: auto; border: 0; }
      .tool-surface-panel[data-collapsed] :is(iframe, .tool-surface-waiting) { width: calc(100% - 108px); margin-left: 36px; }
      .tool-surface-notice { --tone: var(--dsw-alias-state-warn-primary, #d98a00); display: grid; grid-template-columns: 16px minmax(0, 1fr); gap: 4px 10px;
        box-sizing: border-box; max-width: 550px; margin: 4px 0; padding: 12px 14px; border: 1px solid color-mix(in srgb, var(--tone) 40%, transparent); border-radius: 12px;
        background: color-mix(in srgb, var(--tone) 8%, transparent); color: var(--dsw-alias-label-primary); font-size: 14px; line-height: 22px; }
      .tool-surface-notice[data-topic="failed"] { --tone: var(--dsw-alias-state-error-primary, #e5484d); }
      .tool-surface-notice svg { margin-top: 3px; color: var(--tone); }
      .tool-surface-notice p { grid-column: 2; margin: 0; color: var(--dsw-alias-label-secondary); font-size: 13px; line-height: 20px; white-space: pre-line; overflow-wrap: anywhere; }
      .tool-surface-notice code { padding: 1px 5px; border-radius: 5px; background: var(--dsw-alias-interactive-bg-hover); font: 12px ui-monospace, Menlo, Consolas, monospace; }
    `

    // One store for the open conversation, the page's theme and language, and the panel's place.
    const listeners = new Set()
    let state = { sessions: [], place: {}, theme: 'light', lang: 'en' }
    const subscribe = (listener) => (listeners.add(listener), () => listeners.delete(listener))
    const useStore = () => useSyncExternalStore(subscribe, () => state)
    // Not from the store, because Settings asks for its label before our observer has run.
    const isChinese = () => document.documentElement.lang.startsWith('zh')
    const say = (key) => WORDS[key][Number(isChinese())]

    function update(change) {
      state = { ...state, ...change }
      for (const listener of listeners) listener()
    }

    // The harness's whole page fails to load if a plugin throws while it starts.
    function safely(action) {
      try {
        return action()
      } catch (error) {
        console.warn(ID, error)
      }
    }

    function setPlace(change) {
      update({ place: { ...state.place, ...change } })
      safely(() => localStorage.setItem(`${ID}.panel`, JSON.stringify(state.place)))
    }

    function followPage() {
      const root = document.documentElement
      const read = () => update({ theme: root.style.colorScheme === 'dark' ? 'dark' : 'light', lang: isChinese() ? 'zh' : 'en' })
      const observer = new MutationObserver(read)
      const style = Object.assign(document.createElement('style'), { textContent: STYLE })
      document.head.append(style)
      observer.observe(root, { attributeFilter: ['lang', 'style'] })
      window.addEventListener('resize', read)
      read()
      return () => {
        observer.disconnect()
        window.removeEventListener('resize', read)
        style.remove()
      }
    }

    const icon = (name) => h('svg', { width: 16, height: 16, viewBox: '0 0 16 16', 'aria-hidden': true },
      h('path', { d: ICONS[name], fill: 'none', stroke: 'currentColor', strokeWidth: 1.3, strokeLinecap: 'round', strokeLinejoin: 'round' }))

    // Chat hides a plugin's messages. This collects ours by turn, from the conversation's own events.
    // They are a node of Chat while the turn runs, and then move to its tail, below the last claim.
    const NOTICES = {
      kind: ID,
      target: 'chat',
      match({ type, data }) {
        if (type === 'turn/start') return { id: String(data?.turn), role: 'start' }
        if (type === 'turn/end') return { id: String(data?.turn), role: 'update' }
        const ours = type === 'user/message' && data?.source?.kind === ID && data.source.topic
        return ours ? { id: String(data.source.turn), role: 'update' } : null
      },
      start: (_context, { event }) => ({ turn: event.data?.turn, notices: [] }),
      update: ({ state: known }, { event: { type, data, seq }, location }) =>
        type === 'turn/end' ? { notices: [], ...known, ended: true } : { seq, location, ...known, notices: [...(known?.notices ?? []), data] },
      buildViewNode({ key, id, state: known }) {
        if (!known?.notices.length) return null
        const { seq: anchorSeq, location, ended, notices: data } = known
        return { key, id, kind: ID, target: 'chat', anchorSeq, location, visibility: ended ? 'hidden' : 'visible', groupTree: 'turn', data }
      },
      buildLocationData({ state: known }, scope, previous) {
        if (scope !== 'turn' || !known?.notices.length) return null
        return previous?.value === known.notices ? previous : { kind: 'turn', turn: known.turn, key: ID, value: known.notices }
      },
    }

    const paragraph = (text) => h('p', null, ...text.split('`').map((part, index) => (index % 2 ? h('code', null, part) : part)))

    // A notice can arrive after its turn has ended, when the harness no longer redraws the tail.
    function Tail({ turn }) {
      const source = turn.data.source(ID)
      const notices = useSyncExternalStore((listener) => source.subscribe(listener), () => turn.data.get(ID))
      return h(Notices, { notices: notices ?? [] })
    }

    function Notices({ notices }) {
      useStore()
      return notices.map(({ id, content, source }) => {
        const english = { text: content[0].text.replace(/^\[tool-surface \w+\] /, ''), advice: source.advice }
        const { text, advice } = (isChinese() && source.chinese) || english
        return h('div', { key: id, className: 'tool-surface-notice', role: 'note', 'data-topic': source.topic },
          icon('warning'),
          h('strong', null, say(source.topic in WORDS ? source.topic : 'gate')),
          paragraph(text),
          advice ? paragraph(advice) : null)
      })
    }

    // The monitor's own page. It takes its choices from the address, which changes without a reload.
    function MonitorPage({ choices, ...props }) {
      const { theme, lang } = useStore()
      const [ready, setReady] = useState(false)
      const [problem, setProblem] = useState('')
      const frame = useRef()
      const address = new URL(`${BASE}/monitor#${new URLSearchParams({ ...choices, theme, lang })}`, document.baseURI).href
      useEffect(() => {
        if (ready) return
        const probe = () => fetch(`${BASE}/monitor`).then(async (answer) => (answer.ok ? setReady(true) : setProblem(await answer.text()))).catch(() => {})
        const timer = setInterval(probe, RETRY_MS)
        probe()
        return () => clearInterval(timer)
      }, [ready])
      // `replace` keeps the panel out of the browser's history.
      useEffect(() => void frame.current?.contentWindow.location.replace(address), [ready, address])
      return ready ? h('iframe', { ref: frame, title: say('title'), ...props }) : h('p', { className: 'tool-surface-waiting' }, problem ? `${say('down')} ${problem}` : say('starting'))
    }

    function Settings() {
      const [height, setHeight] = useState(520)
      function onLoad({ target: { contentDocument: { body } } }) {
        new body.ownerDocument.defaultView.ResizeObserver(() => setHeight(body.offsetHeight + 2)).observe(body)
      }
      return h(MonitorPage, { choices: { embed: 'settings' }, onLoad, style: { display: 'block', flex: 'none', width: '100%', height, border: 0 } })
    }

    function Entry({ wide }) {
      const { place } = useStore()
      const props = { className: 'tool-surface-button tool-surface-entry', 'data-wide': wide || undefined, title: say('title'), 'aria-pressed': Boolean(place.open) }
      return h('button', { ...props, onClick: () => setPlace({ open: !place.open }) }, icon('curve'), wide ? say('title') : null)
    }

    // Draws nothing. Only a slot inside a conversation is told its id, which the monitor uses too.
    function Conversation({ sessionId }) {
      useEffect(() => {
        const entry = { sessionId }
        update({ sessions: [...state.sessions, entry] })
        return () => update({ sessions: state.sessions.filter((other) => other !== entry) })
      }, [sessionId])
      return null
    }

    // Until it is moved, the panel has a column of its own, so that it covers no message.
    const isDocked = ({ left, collapsed }) => !Number.isFinite(left) && !collapsed && innerWidth >= WIDTH + MIN_PAGE_WIDTH

    // The remembered place, moved into the window if that has become smaller.
    function boxOf(place) {
      if (isDocked(place)) return { width: WIDTH, height: innerHeight - 2 * GAP, left: innerWidth - WIDTH - GAP, top: GAP }
      const within = (value, usual, least, most) => Math.max(0, Math.min(most, Math.max(least, Number.isFinite(value) ? value : usual)))
      const width = within(place.width, WIDTH, MIN_WIDTH, innerWidth)
      const height = place.collapsed ? BAR_HEIGHT : within(place.height, Math.min(HEIGHT, innerHeight - 250), MIN_HEIGHT, innerHeight)
      const left = within(place.left, innerWidth - width - GAP, 0, innerWidth - width)
      // By default the bar lies in the free end of the conversation's row of tabs.
      return { width, height, left, top: within(place.top, 42, 0, innerHeight - height) }
    }

    // Props for a handle. `change` turns the box and the distance moved into a new place.
    function handle(label, change) {
      return {
        role: 'button', tabIndex: 0, 'aria-label': say(label),
        onPointerDown({ currentTarget: element, pointerId, button, clientX, clientY }) {
          if (button !== 0) return
          const box = boxOf(state.place)
          element.setPointerCapture(pointerId) // Otherwise the frame would take the pointer.
          element.onpointermove = (event) => setPlace(change(box, event.clientX - clientX, event.clientY - clientY))
          element.onlostpointercapture = () => (element.onpointermove = null)
        },
        onKeyDown(event) {
          const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key]
          if (!step) return
          event.preventDefault()
          setPlace(change(boxOf(state.place), step[0] * KEY_STEP, step[1] * KEY_STEP))
        },
      }
    }

    function Panel() {
      const { place, sessions } = useStore()
      if (!place.open) return null
      const { collapsed } = place
      const button = (name, change) =>
        h('button', { className: 'tool-surface-button', title: say(name), 'aria-label': say(name), onClick: () => setPlace(change) }, icon(name))
      const move = handle('move', ({ left, top }, x, y) => ({ left: left + x, top: top + y }))
      const resize = handle('resize', ({ left, top, width, height }, x, y) =>
        ({ left, top, width: Math.min(width + x, innerWidth - left), height: Math.min(height + y, innerHeight - top) }))
      return h('section', { className: 'tool-surface-panel', 'aria-label': say('title'), 'data-collapsed': collapsed || undefined, 'data-docked': isDocked(place) || undefined, style: boxOf(place) },
        h('div', { className: 'tool-surface-head' },
          h('div', { className: 'tool-surface-grip', ...move }, icon('curve'), collapsed ? null : say('title')),
          button(collapsed ? 'expand' : 'collapse', { collapsed: !collapsed }),
          button('close', { open: false })),
        h(MonitorPage, { choices: { embed: 'panel', view: collapsed ? 'bar' : 'full', session: sessions[0]?.sessionId ?? '' } }),
        collapsed ? null : h('div', { className: 'tool-surface-corner', ...resize }, icon('resize')))
    }

    function start(ctx) {
      const add = (name, component, options) => safely(() =>
        ctx.slots.inject(name, () => ctx.slots.register({ name, id: ID, order: 50, label: () => say('section'), ...options }, component)))
      ctx.effect(followPage)
      safely(() => update({ place: { ...JSON.parse(localStorage.getItem(`${ID}.panel`)) } }))
      ctx.inject(['uiConversation'], ({ uiConversation }) => void safely(() => uiConversation.events.register(NOTICES)))
      add('conversation.chat.turnTail', Tail)
      add('conversation.chat.node', ({ node }) => h(Notices, { notices: node.data }), { key: ID })
      // This route exists only if the monitor is installed.
      fetch(`${BASE}/installed`).then((answer) => answer.json()).then(({ monitor }) => {
        if (monitor !== true) return
        add('sidebar.footer.action', Entry)
        add('shell.overlay', Panel)
        add('conversation.session.header.actions', Conversation)
        add('settings.section', Settings)
      }).catch(() => {})
    }

    return { inject: ['slots'], apply: (ctx) => void safely(() => start(ctx)) }
  },
})
