// The LoopX goal bridge: after `/loopx`, it starts another turn whenever the kernel says run.
// It decides nothing. Each event goes to `loopx hook opencode`, which answers as for other hosts.
import { execFile } from "node:child_process"
import { existsSync } from "node:fs"

const LOOPX = "loopx"

const contextIn = (reply) => reply?.hookSpecificOutput?.additionalContext

export const LoopxGoalBridge = async ({ client, directory }) => {
  const timers = new Map() // conversations that wait for work
  const ours = new Set() // conversations whose next message is a turn, not the user's
  const voices = new Map() // the agent and model that the user chose for each conversation
  const failed = new Set() // conversations that the user interrupted, or whose model failed
  const parents = new Map() // for each subagent's conversation, the one that it works for
  const spent = new Map() // each conversation's tokens and cost, with its subagents'
  const counted = new Set() // the steps that `spent` includes
  let asked = Promise.resolve()

  const rootOf = (id) => (parents.has(id) ? rootOf(parents.get(id)) : id)

  const run = (event) =>
    new Promise((resolve) => {
      const options = { cwd: directory, timeout: 20_000 }
      const hook = execFile(LOOPX, ["hook", "opencode"], options, (error, reply) => {
        try {
          resolve(error ? null : JSON.parse(reply || "{}"))
        } catch {
          resolve(null)
        }
      })
      hook.stdin.on("error", () => {})
      hook.stdin.end(JSON.stringify(event))
    })

  // Resolves to null on any error, which means "do not run". One at a time, or totals could fall.
  const ask = (id, hook_event_name, fields) => {
    const session_id = rootOf(id)
    const who = { session_id, agent_id: id === session_id ? undefined : id, cwd: directory }
    const usage = () => spent.get(session_id) ?? { tokens: 0, cost: 0 }
    asked = asked.then(() => run({ hook_event_name, ...who, usage: usage(), ...fields }))
    return (asked = asked.catch(() => null))
  }

  const count = ({ id, sessionID, tokens, cost }) => {
    if (counted.has(id)) return
    counted.add(id)
    const { input = 0, output = 0, reasoning = 0, cache: { read = 0, write = 0 } = {} } = tokens
    const before = spent.get(rootOf(sessionID)) ?? { tokens: 0, cost: 0 }
    spent.set(rootOf(sessionID), {
      tokens: before.tokens + input + output + reasoning + read + write,
      cost: before.cost + (cost ?? 0),
    })
    return ask(sessionID, "Usage")
  }

  const tell = async (message) => {
    if (message) await client.tui.showToast({ body: { message, variant: "warning" } })
  }

  // Only throwing keeps a command from the model, and OpenCode does not show what was thrown.
  const refuse = async (reason) => {
    await tell(reason)
    throw new Error(reason)
  }

  const stopWaiting = (id) => {
    clearTimeout(timers.get(id))
    timers.delete(id)
  }

  const startTurn = (id, text) => {
    ours.add(id)
    const body = { ...voices.get(id), parts: [{ type: "text", text }] }
    return client.session.promptAsync({ path: { id }, body })
  }

  // A reply has `wait_seconds` when there is nothing to run now, but there may be later.
  const tickLater = (id, { wait_seconds, goal_id }) => {
    if (!wait_seconds) return
    const tick = async () => {
      const reply = await ask(id, "UserPromptSubmit", { prompt: `/loopx tick --goal-id ${goal_id}` })
      if (timers.get(id) !== timer) return // the user spoke meanwhile
      stopWaiting(id)
      if (contextIn(reply)) await startTurn(id, contextIn(reply))
      else if (reply) tickLater(id, reply)
    }
    stopWaiting(id)
    const timer = setTimeout(() => tick().catch(() => {}), wait_seconds * 1000)
    timer.unref()
    timers.set(id, timer)
  }

  return {
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = sessionID
      await asked // so that a turn which this shell asks for is judged by all that was spent
    },

    "command.execute.before": async ({ command, sessionID, arguments: task }, { parts }) => {
      if (command !== "loopx") return
      stopWaiting(sessionID)
      const reply = await ask(sessionID, "UserPromptSubmit", { prompt: `/loopx ${task}` })
      if (!reply) await refuse("LoopX did not answer. Run `loopx doctor`.")
      if (reply.decision === "block") {
        tickLater(sessionID, reply)
        await refuse(reply.reason)
      }
      ours.add(sessionID)
      if (contextIn(reply)) parts.push({ type: "text", text: contextIn(reply) })
    },

    "chat.message": async ({ sessionID, agent, model }) => {
      voices.set(sessionID, { agent, model })
      failed.delete(sessionID)
      if (ours.delete(sessionID)) return
      stopWaiting(sessionID)
      await ask(sessionID, "UserPromptSubmit", { prompt: "" })
    },

    // The owner's notes go at the end of a tool's result. A tool of an MCP server has `content`.
    "tool.execute.after": async ({ sessionID }, result) => {
      const isTop = existsSync(`${directory}/.git/HEAD`)
      if (!result || (isTop && !existsSync(`${directory}/.loopx/notes-waiting`))) return
      const text = contextIn(await ask(sessionID, "PostToolUse"))
      if (text && result.content) result.content.push({ type: "text", text })
      else if (text) result.output += `\n\n${text}`
    },

    "experimental.session.compacting": async ({ sessionID }, { context }) => {
      const reply = await ask(sessionID, "SessionStart", { source: "compact" })
      if (contextIn(reply)) context.push(contextIn(reply))
    },

    dispose: () => asked, // `opencode run` exits as soon as the reply ends

    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" || type === "session.updated") {
        if (properties.info.parentID) parents.set(properties.info.id, properties.info.parentID)
      }
      if (type === "message.part.updated" && properties.part.type === "step-finish") {
        await count(properties.part)
      }
      if (type === "session.error") failed.add(properties.sessionID)
      if (type === "session.deleted") stopWaiting(properties.info.id)
      if (type === "session.idle" && !failed.has(properties.sessionID)) {
        const reply = await ask(properties.sessionID, "Stop")
        if (reply?.decision === "block") await startTurn(properties.sessionID, reply.reason)
        else if (reply) tickLater(properties.sessionID, reply)
        await tell(reply?.systemMessage)
      }
    },
  }
}
