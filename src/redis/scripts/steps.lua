-- Work that grows with a crowd, such as clearing up after one, is done in steps. All the operations of a script
-- share these, so that it keeps Redis from other clients for about a millisecond at most.
local stepsLeft = 250

-- Comes before a piece of such work. With no steps left it ends the operation, and the client sends that again
-- at once. So whatever the operation has written until then must be safe to repeat.
local function spend(steps)
  if stepsLeft <= 0 then
    error('UNFINISHED send it again', 0)
  end
  stepsLeft = stepsLeft - steps
end
