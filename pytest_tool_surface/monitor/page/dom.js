// Everything is built from nodes, never from markup, so that users' text stays text.
const $ = (id) => document.getElementById(id)

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value)
  element.append(...children)
  return element
}
const html = (tag, classes, ...children) =>
  filled(document.createElement(tag), classes ? { class: classes } : {}, children)
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS($('curve').namespaceURI, tag), attributes, children)

const chip = (tone, text = say(tone)) => html('span', `chip ${tone}`, text)
const whole = (value) => Math.round(value).toLocaleString(document.documentElement.lang)
const twoPlaces = (ratio) => ratio?.toFixed(2) ?? '–'
const clock = (time) => new Date(time).toLocaleTimeString('en-GB')
const day = (time) => new Date(time).toLocaleDateString('sv') // Year, month, day, as in ISO 8601.
const dateAndTime = (time) => `${day(time)} ${clock(time)}`
const blockCount = (count) => (count === 1 ? say('oneBlock') : say('blocks', whole(count)))

function table(headings, rows) {
  const row = (tag, cells) => html('tr', '', ...cells.map((cell) => html(tag, '', cell)))
  return html('table', '', row('th', headings.map((key) => say(key))), ...rows.map((cells) => row('td', cells)))
}

// The address is relative, because the harness serves this page below a path of its own.
async function call(path, method = 'GET', body = undefined) {
  const response = await fetch(`api/${path}`, { method, body: JSON.stringify(body) })
  const answer = await response.json()
  if (!response.ok) throw Object.assign(new Error(answer.error), { code: answer.code, problem: answer.problem })
  return answer
}

// The server's messages are in English and name the keys of the settings file, so they are not shown.
const explain = ({ code }) => say(Object.hasOwn(WORDS, `error_${code}`) ? `error_${code}` : 'error_OFFLINE')
